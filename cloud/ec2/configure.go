package ec2

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	api "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/muster/muster/events"
)

const (
	defaultUser       = "muster"
	defaultDisk       = 20 * events.GiB
	defaultGiveUp     = events.Hour
	defaultListingLag = 10 * events.Second
	callTimeout       = 30 * time.Second
)

// settings is one configuration with all that was looked up for it. It never changes.
type settings struct {
	client *api.Client
	config events.Config
	// platforms is keyed by provider type.
	platforms map[string]platform
	bus       string
	download  *url.URL
	// authority vouches for the server at download, unless it is empty.
	authority []byte
}

// Configure checks c against the account, puts it in force, and returns it with
// what it left out filled in: the sizes and quota groups of its types,
// reserve_memory and the user that jobs run as. After an error the previous
// configuration stays in force. The error has [events.CodeInvalid] when c is at
// fault, and [events.CodeUnavailable] when EC2 did not answer.
func (d *Driver) Configure(ctx context.Context, c events.Config) (events.Config, error) {
	c.Agent.User = cmp.Or(c.Agent.User, defaultUser)
	c.EC2.GiveUp = cmp.Or(c.EC2.GiveUp, defaultGiveUp)
	c.EC2.ListingLag = cmp.Or(c.EC2.ListingLag, defaultListingLag)
	c.InstanceTypes = slices.Clone(c.InstanceTypes)
	if err := check(&c); err != nil {
		return events.Config{}, err
	}
	client, err := connect(ctx, c.EC2.Region)
	if err != nil {
		return events.Config{}, err
	}
	c.EC2.Region = client.Options().Region

	s := &settings{client: client, platforms: map[string]platform{}, bus: cmp.Or(c.Advertise, d.options.Bus)}
	if old := d.current.Load(); old != nil {
		if old.config.EC2.Region != c.EC2.Region {
			return events.Config{}, invalid("ec2.region: a reload cannot leave %s, where instances may run: use `muster stop --all` first", old.config.EC2.Region)
		}
		// An instance may have been requested of a type that c drops.
		maps.Copy(s.platforms, old.platforms)
	}
	if err := s.locateDispatcher(cmp.Or(c.EC2.DownloadURL, d.options.HTTP)); err != nil {
		return events.Config{}, err
	}
	// A download_url on another host is a proxy, with a certificate of its own.
	if c.EC2.DownloadURL == "" || s.download.Hostname() == s.busHost() {
		s.authority = d.options.Authority
	}
	if err := s.completeTypes(ctx, &c, &d.binaries); err != nil {
		return events.Config{}, err
	}
	if c.ReserveMemory == nil {
		c.ReserveMemory = new(defaultReserve(c.InstanceTypes))
	}
	s.config = c
	d.current.Store(s)
	return c, nil
}

func invalid(format string, args ...any) error {
	return events.Errorf(events.CodeInvalid, format, args...)
}

var userName = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,31}$`)

// check finds the faults of c that need no call to find.
func check(c *events.Config) error {
	if len(c.InstanceTypes) == 0 {
		return invalid("instance_types: the ec2 driver needs at least one, such as {name: m7i.large, price: 0.10}")
	}
	if !userName.MatchString(c.Agent.User) {
		return invalid("agent.user: %q is not a user name such as %s", c.Agent.User, defaultUser)
	}
	for key, byArchitecture := range map[string]map[string]string{"images": c.EC2.Images, "binaries": c.EC2.Binaries} {
		for architecture := range byArchitecture {
			if _, ok := elfMachines[architecture]; !ok {
				return invalid("ec2.%s: %q is not an architecture: use amd64 or arm64", key, architecture)
			}
		}
	}
	for key := range c.EC2.Tags {
		if strings.HasPrefix(key, "muster:") || strings.HasPrefix(key, "aws:") {
			return invalid("ec2.tags: %q is reserved, as is every key that begins with muster: or aws:", key)
		}
	}
	for _, group := range c.EC2.SecurityGroups {
		if !strings.HasPrefix(group, "sg-") {
			return invalid("ec2.security_groups: %q is not an ID such as sg-0123456789abcdef0", group)
		}
	}
	for _, subnet := range c.EC2.Subnets {
		if !strings.HasPrefix(subnet, "subnet-") {
			return invalid("ec2.subnets: %q is not an ID such as subnet-0123456789abcdef0", subnet)
		}
	}
	return nil
}

func connect(ctx context.Context, region string) (*api.Client, error) {
	chain, err := config.LoadDefaultConfig(ctx, config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)))
	if err != nil {
		return nil, invalid("reading the AWS configuration: %v", err)
	}
	if chain.Region == "" {
		return nil, invalid("ec2.region: set it, or AWS_REGION, to a region such as us-east-1")
	}
	return api.NewFromConfig(chain), nil
}

// locateDispatcher settles the two addresses that go into user data.
func (s *settings) locateDispatcher(download string) (err error) {
	if s.unreachable(s.busHost()) {
		return invalid("advertise: instances cannot reach the bus at %q: set advertise to nats://HOST:PORT with an address of this machine, and listen there (--listen 0.0.0.0:4222)", s.bus)
	}
	if strings.Contains(s.bus, "@") {
		return invalid("advertise: set it to the bus's URL without a user or password, since it goes into user data")
	}
	if s.download, err = url.Parse(download); err != nil {
		return invalid("ec2.download_url: %v", err)
	}
	if host := s.download.Hostname(); s.download.Port() != "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		s.download.Host = net.JoinHostPort(s.busHost(), s.download.Port())
	}
	if (s.download.Scheme != "http" && s.download.Scheme != "https") || s.unreachable(s.download.Hostname()) {
		return invalid("instances cannot fetch the agent from %q: serve HTTP where they reach it (--http 0.0.0.0:4280), or set ec2.download_url to https://HOST:PORT", download)
	}
	return nil
}

// busHost is the host of the bus's first URL, or "".
func (s *settings) busHost() string {
	first, _, _ := strings.Cut(s.bus, ",")
	if bus, err := url.Parse(first); err == nil {
		return bus.Hostname()
	}
	return ""
}

// unreachable reports whether no instance can reach the dispatcher at host.
// Loopback will do where the endpoint is not AWS's own.
func (s *settings) unreachable(host string) bool {
	ip := net.ParseIP(host)
	onLoopback := host == "localhost" || ip.IsLoopback()
	return host == "" || ip.IsUnspecified() || (onLoopback && s.client.Options().BaseEndpoint == nil)
}

// defaultReserve allows for the kernel, the image's services and the agent. One
// value serves all types, so it follows the smallest.
func defaultReserve(types []events.InstanceType) events.Bytes {
	smallest := slices.MinFunc(types, func(a, b events.InstanceType) int { return cmp.Compare(a.Memory, b.Memory) }).Memory
	return min(256*events.MiB+smallest/16, smallest/2)
}
