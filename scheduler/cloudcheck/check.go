// Package cloudcheck tries a configuration on one real instance. It runs an
// ordinary dispatcher on a temporary data folder, so the cluster has an ID of its
// own and the instances of any other are neither seen nor touched.
package cloudcheck

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
	"github.com/muster/muster/scheduler/dispatcher"
)

// Options says what to check.
type Options struct {
	Config events.Config
	// Type names the instance type to boot. It defaults to the cheapest.
	Type string
	// Listen and HTTP are the dispatcher's addresses, as for serve.
	Listen, HTTP string
	// Advertise is where the instance reaches Listen. It defaults to the host of
	// the configuration's advertise, with the port of Listen.
	Advertise string
	// Timeout bounds each step but the boot, which timeouts.boot does.
	Timeout time.Duration
	Release string
	Log     *slog.Logger
	// Report is told of each step as it ends.
	Report func(Step)
}

// Step is the outcome of one step: start, launch, boot, job or destroy.
type Step struct {
	Name   string          `json:"step"`
	OK     bool            `json:"ok"`
	Took   events.Duration `json:"took"`
	Detail string          `json:"detail"`
}

// Run takes the steps until one fails, and returns that step's error. Once it
// has asked for an instance it destroys it, also after a failure or the end of ctx.
func Run(ctx context.Context, o Options) error {
	c := &check{Options: o}
	defer c.close()
	if err := c.step(ctx, "start", o.Timeout, c.start); err != nil {
		return err
	}
	err := c.step(ctx, "launch", o.Timeout, c.launch)
	if err == nil {
		err = c.step(ctx, "boot", o.Config.Timeouts.Boot.Std()+o.Timeout, c.boot)
	}
	if err == nil {
		err = c.step(ctx, "job", o.Timeout, c.job)
	}
	return errors.Join(err, c.step(context.WithoutCancel(ctx), "destroy", o.Timeout, c.destroy))
}

// check is the state that the steps share.
type check struct {
	Options
	data       string
	dispatcher *dispatcher.Dispatcher
	stop       context.CancelFunc
	client     *client.Client
	// seq is that of the last event that a step has read.
	seq        uint64
	providerID string
}

func (c *check) step(ctx context.Context, name string, timeout time.Duration, take func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not done within %s", events.Duration(timeout)))
	defer cancel()
	began := time.Now()
	detail, err := take(ctx)
	if err != nil {
		detail, err = err.Error(), fmt.Errorf("the %s step failed: %w", name, err)
	}
	c.Report(Step{Name: name, OK: err == nil, Took: events.Duration(time.Since(began).Round(time.Millisecond)), Detail: detail})
	return err
}

func (c *check) start(ctx context.Context) (string, error) {
	config, err := narrow(&c.Options)
	if err != nil {
		return "", err
	}
	if c.data, err = os.MkdirTemp("", "muster-check-"); err != nil {
		return "", err
	}
	// The dispatcher outlives ctx, since it has to destroy the instance.
	var lasting context.Context
	lasting, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, c.stop)()
	c.dispatcher, err = dispatcher.Start(lasting, dispatcher.Options{
		Data: c.data, Config: &config, Listen: c.Listen, HTTP: c.HTTP, Release: c.Release, Log: c.Log,
	})
	if err != nil {
		return "", err
	}
	if c.client, err = client.Connect(ctx, client.Options{Data: c.data, Patient: true}); err != nil {
		return "", err
	}
	info, err := c.client.Info(ctx)
	return fmt.Sprintf("driver %s, temporary cluster %s", config.Driver, info.Cluster), err
}

func (c *check) close() {
	if c.client != nil {
		c.client.Close()
	}
	if c.stop != nil {
		c.stop()
	}
	if c.dispatcher != nil {
		_ = c.dispatcher.Wait() // A failure of its own has shown as that of a step.
	}
	_ = os.RemoveAll(c.data)
}
