package client

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

// Info describes the dispatcher that leads.
func (c *Client) Info(ctx context.Context) (events.Info, error) {
	return ask[events.Info](ctx, c, events.VerbInfo, struct{}{})
}

// Instances lists the instances that are not gone.
func (c *Client) Instances(ctx context.Context) (events.Fleet, error) {
	return ask[events.Fleet](ctx, c, events.VerbInstances, struct{}{})
}

// SetMode holds, drains, releases or kills an instance. It needs an admin, as do the calls below.
func (c *Client) SetMode(ctx context.Context, id events.InstanceID, mode events.Mode) error {
	return tell(ctx, c, events.VerbMode, events.ModeChange{Instance: id, Mode: mode})
}

// Overload reports that a service which the jobs depend on is overloaded, so that fewer run at once.
func (c *Client) Overload(ctx context.Context, message string) error {
	return tell(ctx, c, events.VerbOverload, events.OverloadReport{Message: message})
}

// Reload makes the dispatcher read its configuration file again. If that is refused, the old one stays.
func (c *Client) Reload(ctx context.Context) error {
	return tell(ctx, c, events.VerbReload, struct{}{})
}

// Resume lets a dispatcher that was restored from a backup schedule and touch its fleet.
func (c *Client) Resume(ctx context.Context) error {
	return tell(ctx, c, events.VerbResume, struct{}{})
}

// Stop stops the dispatcher and leaves jobs running. With all, it first cancels
// every job and waits until every instance that the dispatcher started is gone.
// Given a data folder, it returns once the dispatcher has let go of it.
func (c *Client) Stop(ctx context.Context, all bool) error {
	m, err := message(events.VerbStop, rand.Text(), events.StopRequest{All: all})
	if err != nil {
		return err
	}
	_, err = c.persist(ctx, func() ([]byte, error) {
		body, err := c.send(ctx, m, replyPatience)
		if err != nil && !all && (errors.Is(err, nats.ErrNoResponders) || !c.conn.IsConnected()) {
			return nil, nil
		}
		return body, err
	})
	if err != nil || c.options.Server != "" || bus.External(c.options.Data) != "" {
		return err
	}
	for began := time.Now(); ; {
		unlock, err := bus.LockStore(ctx, c.options.Data)
		switch {
		case err == nil:
			unlock()
			return nil
		case !errors.Is(err, bus.ErrBusy):
			return err
		case time.Since(began) > time.Second:
			return nil // Its successor has the folder.
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
