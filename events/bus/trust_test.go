package bus

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func TestOffLoopbackTheBusNeedsTLS(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Listen: "0.0.0.0:0"}).withLog()
	data, address := f.opts.Data, f.endpoint.Address
	for _, target := range []Target{{Data: data}, {Data: data, Server: "nats://" + address}, {Data: data, Server: "tls://" + address}} {
		client := dial(t, target)
		if client.wantIdentity(api, f.owner()); !client.TLSRequired() {
			t.Error("the server does not require TLS")
		}
	}

	words := strings.Fields(must(f.JoinCommand(bounded(t))))
	if len(words) != 6 || !strings.HasPrefix(words[3], "tls://") || strings.Contains(words[3], "0.0.0.0") {
		t.Fatalf("the join command is %q", words)
	}
	host := dial(t, Target{Server: "tls://" + address, Credential: strings.Trim(words[5], "'"), Instance: "lab1"})
	host.wantIdentity(wire.ReportSubject("lab1"), Identity{Name: "lab1", Role: Agent, Instance: "lab1", Joined: true})

	stranger := open(t, Options{}).OwnerCredential()
	for _, server := range []string{"nats://" + address, "tls://" + address} {
		wantCode(t, second(Connect(bounded(t), Target{Server: server, Credential: stranger, Wait: true})), events.CodeDenied, "unknown authority")
	}
	owner := must(parseCredential(f.OwnerCredential()))
	if conn, err := nats.Connect("nats://"+address, nats.UserInfo(owner.user(), owner.signature), nats.SetCustomDialer(plainDialer{&net.Dialer{}})); err == nil {
		conn.Close()
		t.Error("a client logged in without TLS")
	}

	t.Run("the nats CLI", func(t *testing.T) {
		for _, target := range []Target{{Data: data}, {Data: data, Server: address}} {
			if said, err := natsShell(t, target)("nats stream info MUSTER"); err != nil {
				t.Errorf("%+v: %v: %s", target, err, said)
			}
		}
	})
}

// plainDialer ignores a server's demand for TLS.
type plainDialer struct{ *net.Dialer }

func (plainDialer) SkipTLSHandshake() bool { return true }

func TestACredentialIsNotSentInTheClearOffLoopback(t *testing.T) {
	t.Parallel()
	conn := must(net.Dial("tcp", open(t, Options{}).endpoint.Address))
	defer conn.Close()
	if _, err := greet(conn, trust{}.config(""), true); !errors.Is(err, errPlaintext) {
		t.Errorf("got %v", err)
	}
}

func TestTheGeneratedCertificateSuitsAnyClient(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Advertise: "nats://head.example:4222"})
	roots := x509.NewCertPool()
	public := must(os.ReadFile(filepath.Join(f.opts.Data, publicCAFile)))
	if !roots.AppendCertsFromPEM(public) || !bytes.Equal(public, f.Authority()) || bytes.Contains(public, []byte("KEY--")) {
		t.Fatalf("%s holds %s", publicCAFile, public)
	}
	leaf := leafOf(must(f.TLSConfig("web.example:4280")))
	for name, want := range map[string]bool{"head.example": true, "web.example": true, "localhost": true, "127.0.0.1": true, "other.example": false} {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); (err == nil) != want {
			t.Errorf("as %s: got %v", name, err)
		}
	}
	check(t, verifyChain([]*x509.Certificate{leaf}, f.authority, "behind-nat.example"))
}

func leafOf(config *tls.Config) *x509.Certificate {
	return must(x509.ParseCertificate(config.Certificates[0].Certificate[0]))
}

func TestTheUsersCertificateIsHeldToItsName(t *testing.T) {
	t.Parallel()
	f := open(t, Options{TLS: userFiles(t, "head.example")})
	chain := []*x509.Certificate{leafOf(must(f.TLSConfig("")))}
	check(t, verifyChain(chain, must(parseCredential(f.OwnerCredential())).authority, "head.example"))
	if verifyChain(chain, f.authority, "other.example") == nil {
		t.Error("it was accepted under another name")
	}
	wantCode(t, second(Connect(bounded(t), f.target(f.OwnerCredential()))), events.CodeDenied, "127.0.0.1")
	dial(t, Target{Data: f.opts.Data}).wantIdentity(api, f.owner())
	dial(t, Target{Data: f.opts.Data, Server: f.endpoint.Address}).wantIdentity(api, f.owner())
}
