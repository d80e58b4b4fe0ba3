// Package ec2 is the driver for Amazon EC2. It owns the API calls and the
// classes of their errors, the user data that starts an agent on a stock image,
// and the handler from which that user data fetches the binary.
package ec2

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
)

// The tags by which machines are known.
const (
	clusterTag  = "muster:cluster"
	instanceTag = "muster:instance"
)

// Options tells a driver how its instances reach the dispatcher.
type Options struct {
	// Bus is the URL of the bus, for a configuration without advertise.
	Bus string
	// HTTP is the base URL of the server that mounts [Driver.Handler]. A host
	// that stands for every address is replaced by that of the bus.
	HTTP string
	// Authority is the PEM certificate that vouches for that server. It is
	// empty for plain HTTP, and where the image's own authorities do.
	Authority []byte
}

// Driver is a [cloud.Driver] for one region. Call [Driver.Configure] first.
type Driver struct {
	options  Options
	current  atomic.Pointer[settings]
	binaries binaries
	creating singleflight.Group
	// launched maps a [name] to the provider's ID for as long as a listing may lack it.
	launched sync.Map
}

var _ cloud.Driver = (*Driver)(nil)

// name identifies an instance among all clusters.
type name struct {
	cluster  string
	instance events.InstanceID
}

// New returns a driver that has no configuration yet.
func New(options Options) *Driver { return &Driver{options: options} }

// Close releases the binaries that the driver serves. It leaves machines running.
func (d *Driver) Close() error { return d.binaries.close() }

func (d *Driver) settings() (*settings, error) {
	if s := d.current.Load(); s != nil {
		return s, nil
	}
	return nil, errors.New("the ec2 driver is not configured")
}

// poll calls done until it returns true or an error, ever less often.
func poll(ctx context.Context, done func() (bool, error)) error {
	const longestPause = 5 * time.Second
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
