package ec2

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/ec2/ec2test"
	"github.com/muster/muster/events"
)

// fixture is an account, with a configuration that works on it.
type fixture struct {
	*ec2test.Account
	t       *testing.T
	options Options
	config  events.Config
	cluster string
}

// Listings never lag under shortLag, and are waited for under longLag.
const (
	shortLag = events.Millisecond
	longLag  = 5 * events.Minute
)

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Account: ec2test.New(t), t: t, config: events.DefaultConfig(), cluster: rand.Text()}
	for _, setting := range f.Env() {
		key, value, _ := strings.Cut(setting, "=")
		t.Setenv(key, value)
	}
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	f.options = Options{Bus: "nats://127.0.0.1:4222", HTTP: "http://127.0.0.1:4280"}
	f.config.Driver = events.DriverEC2
	f.config.InstanceTypes = []events.InstanceType{{Name: f.Type}}
	// A small program stands in for muster, which takes long to hash.
	f.config.EC2 = events.EC2Config{
		Region: ec2test.Region, ImageID: f.Image, ListingLag: shortLag, Binaries: map[string]string{native: "/bin/true"},
	}
	return f
}

// open returns a driver as another process would have it, and completes f.config.
func (f *fixture) open() *Driver {
	f.t.Helper()
	d := New(f.options)
	f.t.Cleanup(func() { must(f.t, d.Close()) })
	var err error
	f.config, err = d.Configure(f.t.Context(), f.config)
	must(f.t, err)
	return d
}

func (f *fixture) launch() cloud.Launch {
	return cloud.Launch{Cluster: f.cluster, Instance: "i-1", Type: f.config.InstanceTypes[0], Credential: "token"}
}

func (f *fixture) create(d *Driver, launch cloud.Launch) cloud.Machine {
	f.t.Helper()
	id, err := d.Create(f.t.Context(), launch)
	must(f.t, err)
	return cloud.Machine{Instance: launch.Instance, ProviderID: id}
}

// onlyEver checks that the machine is the one and only that was launched.
func (f *fixture) onlyEver(machine cloud.Machine) {
	f.t.Helper()
	if launched := f.Launched(); len(launched) != 1 || launched[0].ID != machine.ProviderID {
		f.t.Fatalf("%d machines were launched, want only %s", len(launched), machine.ProviderID)
	}
}

// lagFor keeps new machines out of the next n listings.
func (f *fixture) lagFor(n int32) {
	catchUp := f.Lag()
	var listings atomic.Int32
	f.Intercept("DescribeInstances", func(*ec2test.Call) {
		if listings.Add(1) > n {
			catchUp()
		}
	})
}

// first applies fault to the first n calls.
func first(n int32, fault func(*ec2test.Call)) func(*ec2test.Call) {
	var calls atomic.Int32
	return func(call *ec2test.Call) {
		if calls.Add(1) <= n {
			fault(call)
		}
	}
}

func refuse(code string) func(*ec2test.Call) {
	return func(call *ec2test.Call) { call.Refuse(http.StatusBadRequest, code) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
