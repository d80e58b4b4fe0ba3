package dispatcher

import (
	"context"
	"time"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/scheduler"
)

// How long a call to the cloud may take. The scheduler asks again after a failure.
const (
	changePatience = 5 * time.Minute
	listPatience   = time.Minute
)

// Create asks the cloud for an instance.
func (t *term) Create(launch cloud.Launch) {
	t.tasks.Go(func() {
		// What goes into user data can be read by others, so there it is good for one use.
		if t.d.source.local != nil {
			launch.Credential = t.bus.InstanceCredential(launch.Instance)
		} else {
			launch.Credential = t.bus.InstanceToken(launch.Instance)
		}
		var providerID string
		refusal := t.changeFleet("create", launch.Instance, func(ctx context.Context, driver cloud.Driver) (err error) {
			providerID, err = driver.Create(ctx, launch)
			return err
		})
		t.post(func(s *scheduler.Scheduler) { s.Created(launch.Instance, providerID, refusal) })
	})
}

// Destroy asks the cloud to end a machine.
func (t *term) Destroy(m cloud.Machine) {
	cluster := t.state.Cluster()
	t.tasks.Go(func() {
		var err error
		if refusal := t.changeFleet("destroy", m.Instance, func(ctx context.Context, driver cloud.Driver) error {
			return driver.Destroy(ctx, cluster, m)
		}); refusal != nil {
			err = refusal
		}
		t.post(func(s *scheduler.Scheduler) { s.Destroyed(m, err) })
	})
}

// changeFleet makes a call that only the leader may.
func (t *term) changeFleet(name string, id events.InstanceID, call func(context.Context, cloud.Driver) error) *cloud.Refusal {
	driver := t.d.source.driver
	if driver == nil {
		return &cloud.Refusal{Class: events.CauseError, Message: "the driver is none, and this instance is another driver's"}
	}
	ctx, cancel := context.WithTimeout(t.ctx, changePatience)
	defer cancel()
	if err := t.confirmLead(ctx); err != nil {
		return &cloud.Refusal{Class: events.CauseThrottled, Message: "confirming the lead: " + err.Error()}
	}
	refusal := t.outcome(name, call(ctx, driver))
	if refusal != nil && t.ctx.Err() == nil {
		t.d.log.Warn("the cloud refused", "call", name, "instance", id, "class", refusal.Class, "error", refusal)
	}
	return refusal
}

// confirmLead ends the term if the log holds an event that it did not write.
// It keeps a leader that was frozen between a commit and its effects from acting on them.
func (t *term) confirmLead(ctx context.Context) error {
	if t.bus.Embedded() {
		return ctx.Err()
	}
	extent, err := t.journal.Extent(ctx)
	if err == nil && extent.Last > t.written.Load() {
		err = journal.ErrFenced
		t.end(err)
	}
	return err
}

// outcome classifies and counts the result of a call.
func (t *term) outcome(name string, err error) *cloud.Refusal {
	if err == nil {
		t.d.metrics.Called(name, "")
		return nil
	}
	refusal := cloud.Classify(err)
	t.d.metrics.Called(name, refusal.Class)
	return refusal
}

// watchFleet lists the cluster's machines, at once and then now and again.
func (t *term) watchFleet() {
	source := t.d.source
	if source.driver == nil {
		return
	}
	for failing := false; ; {
		if !t.paused.Load() {
			err := t.list(source.driver)
			if err != nil && !failing && t.ctx.Err() == nil {
				t.d.log.Warn("listing the instances", "error", err)
			}
			failing = err != nil
		}
		if pause(t.ctx, source.listEvery) != nil {
			return
		}
	}
}

func (t *term) list(driver cloud.Driver) error {
	ctx, cancel := context.WithTimeout(t.ctx, listPatience)
	defer cancel()
	began := events.Time(t.now.Load())
	machines, err := driver.List(ctx, t.cluster)
	if t.outcome("list", err) != nil {
		return err
	}
	return t.commit(func(s *scheduler.Scheduler) error {
		s.Listed(began, machines)
		return nil
	})
}
