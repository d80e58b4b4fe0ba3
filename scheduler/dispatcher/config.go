package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/agent"
	"github.com/muster/muster/cloud/ec2"
	"github.com/muster/muster/cloud/local"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/input"
	"github.com/muster/muster/scheduler"
)

// source is where instances come from. With the driver none, it is empty.
type source struct {
	driver cloud.Driver
	// At most one of these is set, and is the driver.
	local *local.Driver
	ec2   *ec2.Driver
	// listEvery is the time between two listings.
	listEvery time.Duration
}

func (d *Dispatcher) newSource(config *events.Config) source {
	b := d.link.Load().bus
	switch config.Driver {
	case events.DriverLocal:
		driver := local.New(local.Options{Data: d.options.Data, Server: d.options.Server, Agent: config.Agent})
		return source{driver: driver, local: driver, listEvery: time.Second}
	case events.DriverEC2:
		options := ec2.Options{Bus: b.Advertised()}
		if d.web != nil {
			options.HTTP = d.web.bound
			if d.web.secure {
				options.Authority = b.Authority()
			}
		}
		driver := ec2.New(options)
		return source{driver: driver, ec2: driver, listEvery: 15 * time.Second}
	default:
		return source{}
	}
}

func (s source) close() {
	if s.ec2 != nil {
		s.ec2.Close()
	}
}

func (d *Dispatcher) readConfig() (events.Config, error) {
	if d.options.Config != nil {
		return *d.options.Config, nil
	}
	return input.ReadConfig(d.options.ConfigFile)
}

// complete fills in what a configuration leaves to the driver, and hands the driver its part.
func (d *Dispatcher) complete(ctx context.Context, config events.Config) (events.Config, error) {
	config.JobDefaults.InheritEnv = cmp.Or(config.JobDefaults.InheritEnv, new(config.Driver == events.DriverLocal))
	if d.source.ec2 != nil {
		return d.source.ec2.Configure(ctx, config)
	}
	if d.source.local == nil {
		return config, nil
	}
	if len(config.InstanceTypes) == 0 {
		size, err := agent.Describe(d.options.Data)
		if err != nil {
			return config, fmt.Errorf("measuring this machine: %w", err)
		}
		// Free space is rounded, so that each restart does not record a new configuration.
		if size.Disk > events.GiB {
			size.Disk -= size.Disk % events.GiB
		}
		config.InstanceTypes = []events.InstanceType{{Name: "local", Machine: events.Machine{Resources: size}}}
		config.MaxInstances = min(config.MaxInstances, 1)
	}
	d.source.local.Configure(config.Agent)
	return config, nil
}

// awaitCompletion is complete for a start, which waits for a cloud that does not answer.
func (d *Dispatcher) awaitCompletion(config events.Config) (events.Config, error) {
	for {
		completed, err := d.complete(d.life, config)
		if events.CodeOf(err) != events.CodeUnavailable {
			return completed, err
		}
		d.log.Warn("waiting for the cloud to answer", "error", err)
		if pause(d.life, 5*time.Second) != nil {
			return config, err
		}
	}
}

// public is a configuration as the log may hold it: without what job_defaults may keep secret.
func public(config *events.Config) events.Config {
	shown := *config
	shown.JobDefaults.Script, shown.JobDefaults.Env = "", nil
	if env := config.JobDefaults.Env; len(env) > 0 {
		shown.JobDefaults.Env = make(map[string]string, len(env))
		for name := range env {
			shown.JobDefaults.Env[name] = ""
		}
	}
	shown.Advertise = logins.ReplaceAllString(shown.Advertise, "")
	return shown
}

// logins matches the user and password in a URL.
var logins = regexp.MustCompile(`[^/,]*@`)

// Reload reads the configuration file again and puts it in force. If that is
// refused, the old one stays. A dispatcher that stands by keeps it for when it leads.
func (d *Dispatcher) Reload(ctx context.Context) error { return d.reload(ctx, "") }

func (d *Dispatcher) reload(ctx context.Context, by string) error {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	config, err := d.readConfig()
	if err != nil {
		return err
	}
	old := d.config.Load()
	if key := fixedKey(old, &config); key != "" {
		return events.Errorf(events.CodeInvalid, "%s cannot change while the dispatcher runs: restart it", key)
	}
	if config, err = d.complete(ctx, config); err != nil {
		return err
	}
	if config.Output != old.Output {
		if err := d.link.Load().journal.LimitOutput(ctx, config.Output); err != nil {
			return fmt.Errorf("applying the limits on output: %w", err)
		}
	}
	d.config.Store(&config)
	d.log.Info("configuration reloaded", "file", d.options.ConfigFile)
	// With no term, or if this commit fails, the next term begins by recording it.
	if t := d.role.Load().term; t != nil {
		return t.commit(func(s *scheduler.Scheduler) error {
			s.Configure(by, public(&config))
			return nil
		})
	}
	return nil
}

// fixedKey names a key that differs and is read only at the start, or returns "".
func fixedKey(old, next *events.Config) string {
	switch {
	case old.Driver != next.Driver:
		return "driver"
	case old.Replicas != next.Replicas:
		return "replicas"
	case old.TLS != next.TLS:
		return "tls"
	case old.Advertise != next.Advertise:
		return "advertise"
	}
	return ""
}
