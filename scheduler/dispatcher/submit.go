package dispatcher

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/input"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
	"github.com/muster/muster/scheduler/internal/plan"
)

const (
	// bytesPerJob is about what one job's events take in the store.
	bytesPerJob = 400
	// largeRequest is the size above which submissions are read one at a time, as that takes many times their size in memory.
	largeRequest = 1 << 20
)

func (s *service) submit(ctx context.Context, c *call) (any, error) {
	t, err := s.d.awaitTerm(ctx, termPatience)
	if err != nil {
		return nil, err
	}
	p, setups, err := s.plan(ctx, c)
	if err != nil {
		return nil, err
	}
	var stored parcel
	if stored.Setups, err = setups.Encode(); err != nil {
		return nil, err
	}
	if err := t.checkSetups(setups, len(stored.Setups)); err != nil {
		return nil, err
	}
	return t.accept(ctx, c, p, &stored, setups)
}

// plan validates a submission, which is in the request's body or was uploaded for it.
func (s *service) plan(ctx context.Context, c *call) (*plan.Plan, *plan.Setups, error) {
	body, header := c.body, c.header.Get(events.UploadHeader)
	if header != "" || len(body) > largeRequest {
		if err := s.unpacking.Acquire(ctx, 1); err != nil {
			return nil, nil, err
		}
		defer s.unpacking.Release(1)
	}
	if header != "" {
		size, err := strconv.Atoi(header)
		if err != nil {
			return nil, nil, events.Errorf(events.CodeInvalid, "the header %s is not a number of bytes", events.UploadHeader)
		}
		if body, err = s.uploads.take(c.key, size); err != nil {
			return nil, nil, err
		}
		if !isMsgpack(body) {
			return nil, nil, events.Errorf(events.CodeInvalid, "an uploaded submission must be a msgpack map")
		}
	}
	return planOf(body, s.d.config.Load().JobDefaults)
}

// planOf reads a submission in either encoding.
func planOf(body []byte, defaults events.JobSpec) (*plan.Plan, *plan.Setups, error) {
	if !isMsgpack(body) {
		submission, err := input.ParseRequest(body)
		if err != nil {
			return nil, nil, err
		}
		return plan.New(submission, defaults)
	}
	var b *plan.Builder
	begin := func(head *events.Submission) { b = plan.NewBuilder(head, defaults) }
	if err := events.ScanSubmission(body, begin, func(job *events.JobSpec) error { return b.Add(job) }); err != nil {
		return nil, nil, err
	}
	return b.Finish()
}

// accept stores a plan in its parcel, submits it, and waits until its jobs are added. setups may be nil.
func (t *term) accept(ctx context.Context, c *call, p *plan.Plan, stored *parcel, setups *plan.Setups) (receipt events.Receipt, err error) {
	if err := t.checkPlan(p); err != nil {
		return receipt, err
	}
	if stored.Plan, err = p.Encode(); err != nil {
		return receipt, err
	}
	name, err := t.store(ctx, p, stored)
	// A submission that the log already has needs no room.
	unstored := err
	if err != nil && events.CodeOf(err) != events.CodeNoSpace {
		return receipt, err
	} else if err == nil && setups != nil {
		t.parcels.remember(setupsKey{name: name}, setups, len(stored.Setups))
	}
	used := false
	err = t.commit(func(s *scheduler.Scheduler) (err error) {
		switch {
		case unstored != nil && !known(s.State(), c.key, p):
			return fmt.Errorf("refusing new jobs, so that those that run can end: %w", unstored)
		case t.d.emptying.Load() && !known(s.State(), c.key, p):
			return events.Errorf(events.CodeConflict, "the dispatcher is cancelling every job in order to stop")
		}
		last := s.State().LastSubmission()
		receipt, err = s.Submit(scheduler.Submission{By: c.who.Name, Parent: c.who.Job, Request: c.key.id, Stored: name, Plan: p})
		used = s.State().LastSubmission() != last
		return err
	})
	switch {
	case used:
		t.parcels.own(name, receipt.Submission)
	case unstored == nil:
		_ = t.journal.DeleteSubmission(ctx, name) // What is left behind is swept.
	}
	if err != nil {
		return events.Receipt{}, err
	}
	return receipt, t.awaitAdded(ctx, receipt)
}

func (t *term) awaitAdded(ctx context.Context, receipt events.Receipt) error {
	// Jobs of known keys may be of submissions that are still being added, too.
	ids := receipt.IDs().Sorted()
	return t.await(ctx, func(s *projector.State) bool {
		return !slices.ContainsFunc(s.Adding(), func(u *projector.Submission) bool {
			return u.ID() == receipt.Submission || ids.Contains(u.Accepted().First)
		})
	})
}

func (t *term) store(ctx context.Context, p *plan.Plan, stored *parcel) (name string, err error) {
	if err := t.journal.Room(ctx, int64(p.Count())*bytesPerJob+int64(len(stored.Plan))); err != nil {
		return "", err
	}
	return t.parcels.put(ctx, stored)
}

// known reports whether submitting a plan would add nothing.
func known(s *projector.State, key requestKey, p *plan.Plan) bool {
	if s.Requested(key.by, key.id) != nil {
		return true
	}
	var reused []events.KeyedJobs
	for _, key := range p.Keys() {
		jobs := s.Keyed(key)
		if jobs == nil {
			return false
		}
		reused = append(reused, events.KeyedJobs{Key: key, Jobs: jobs})
	}
	return len(reused) > 0 && p.Bind(s.LastJob()+1, reused).Count() == 0
}
