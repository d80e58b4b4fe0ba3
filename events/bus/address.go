package bus

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

// Loopback reports whether only this machine can reach a HOST:PORT.
func Loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func everyAddress(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// parseServers reads URL[,URL…], where a URL may lack its scheme or its port.
func parseServers(list string) ([]*url.URL, error) {
	var servers []*url.URL
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			// What comes before an @ may be a password.
			return nil, events.Errorf(events.CodeInvalid, "%q is not a server's URL, such as nats://host:4222",
				events.Printable(text[strings.LastIndex(text, "@")+1:], 200))
		}
		servers = append(servers, u)
	}
	if len(servers) == 0 {
		return nil, events.Errorf(events.CodeInvalid, "%q is not a server's URL, such as nats://host:4222", list)
	}
	return servers, nil
}

func addressOf(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(nats.DefaultPort)))
}

// withoutSecrets leaves the users, passwords and tokens out of a list of URLs.
func withoutSecrets(list string) string {
	servers, _ := parseServers(list)
	texts := make([]string, len(servers))
	for i, u := range servers {
		texts[i] = u.Scheme + "://" + u.Host
	}
	return strings.Join(texts, ",")
}
