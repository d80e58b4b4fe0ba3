package dispatcher

import (
	"context"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
	"github.com/muster/muster/scheduler"
)

// endpoint is one verb of the API.
type endpoint struct {
	verb   events.Verb
	role   bus.Role
	budget budget
	// once is set where a request with a known ID is not served again.
	once   bool
	handle handler
}

type handler func(context.Context, *call) (answer any, err error)

// nothing is a request or an answer with no content.
type nothing struct{}

func (s *service) endpoints() []endpoint {
	return []endpoint{
		{events.VerbInfo, bus.Reader, s.reads, false, inTerm(s, (*term).info)},
		{events.VerbStatus, bus.Reader, s.reads, false, inTerm(s, (*term).status)},
		{events.VerbWhy, bus.Reader, s.reads, false, inTerm(s, (*term).why)},
		{events.VerbInstances, bus.Reader, s.reads, false, inTerm(s, (*term).instances)},
		{events.VerbWait, bus.Reader, s.waits, false, inTerm(s, (*term).wait)},
		{events.VerbUpload, bus.Submitter, s.changes, false, decoded(s.upload)},
		{events.VerbSubmit, bus.Submitter, s.changes, true, s.submit},
		{events.VerbCancel, bus.Submitter, s.changes, true, inTerm(s, (*term).cancel)},
		{events.VerbUpdate, bus.Submitter, s.changes, true, inTerm(s, (*term).update)},
		{events.VerbRetry, bus.Submitter, s.changes, true, inTerm(s, (*term).retry)},
		{events.VerbMode, bus.Admin, s.changes, true, inTerm(s, (*term).setMode)},
		{events.VerbOverload, bus.Admin, s.changes, true, inTerm(s, (*term).overload)},
		{events.VerbResume, bus.Admin, s.changes, true, inTerm(s, (*term).resume)},
		{events.VerbReload, bus.Admin, s.changes, true, decoded(s.reload)},
		{events.VerbStop, bus.Admin, s.changes, true, decoded(s.stop)},
	}
}

// decoded makes a handler of a function that takes the request as a value.
func decoded[Request, Answer any](handle func(context.Context, *call, Request) (Answer, error)) handler {
	return func(ctx context.Context, c *call) (any, error) {
		request, err := decodeBody[Request](c.body)
		if err != nil {
			return nil, err
		}
		return handle(ctx, c, request)
	}
}

// inTerm is decoded for a method of the current term.
func inTerm[Request, Answer any](s *service, handle func(*term, context.Context, *call, Request) (Answer, error)) handler {
	return decoded(func(ctx context.Context, c *call, request Request) (answer Answer, err error) {
		t, err := s.d.awaitTerm(ctx, termPatience)
		if err != nil {
			return answer, err
		}
		return handle(t, ctx, c, request)
	})
}

// scoped returns the selector that a caller means: for a supervisor, all jobs are its children.
func (c *call) scoped(sel events.Selector) (events.Selector, error) {
	switch {
	case sel.Narrowed():
	case !sel.All:
		return sel, events.Errorf(events.CodeInvalid, "say which jobs: give jobs, submission, tag, parent or all")
	case c.who.Job != 0:
		return events.Selector{Parent: c.who.Job}, nil
	}
	return sel, nil
}

func (s *service) upload(_ context.Context, c *call, part events.Part) (nothing, error) {
	return nothing{}, s.uploads.add(c.key, part, time.Now())
}

func (s *service) reload(ctx context.Context, c *call, _ nothing) (nothing, error) {
	return nothing{}, s.d.reload(ctx, c.who.Name)
}

func (t *term) cancel(_ context.Context, c *call, sel events.Selector) (changed events.Changed, err error) {
	if sel, err = c.scoped(sel); err != nil {
		return changed, err
	}
	if err := t.checkEventSize(&events.ClusterCancelling{Selector: sel, By: c.who.Name}, "the list of jobs"); err != nil {
		return changed, err
	}
	err = t.commit(func(s *scheduler.Scheduler) (err error) {
		changed, err = s.Cancel(c.who.Name, sel)
		return err
	})
	return changed, err
}

func (t *term) update(_ context.Context, c *call, u events.Update) (changed events.Changed, err error) {
	if u.Selector, err = c.scoped(u.Selector); err != nil {
		return changed, err
	}
	err = t.commit(func(s *scheduler.Scheduler) (err error) {
		changed, err = s.Update(c.who.Name, u)
		return err
	})
	return changed, err
}

func (t *term) setMode(_ context.Context, c *call, change events.ModeChange) (nothing, error) {
	return nothing{}, t.commit(func(s *scheduler.Scheduler) error { return s.SetMode(c.who.Name, change.Instance, change.Mode) })
}

func (t *term) overload(_ context.Context, c *call, r events.OverloadReport) (nothing, error) {
	return nothing{}, t.commit(func(s *scheduler.Scheduler) error {
		s.Overload(c.who.Name, events.CauseOverload, events.Printable(r.Message, 1000))
		return nil
	})
}

func (t *term) resume(ctx context.Context, _ *call, _ nothing) (nothing, error) {
	if err := t.journal.Resume(ctx); err != nil {
		return nothing{}, err
	}
	return nothing{}, t.commit(func(s *scheduler.Scheduler) error {
		if t.paused.Swap(false) {
			t.takeLead(s)
		}
		return nil
	})
}
