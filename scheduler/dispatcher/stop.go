package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
)

func (s *service) stop(ctx context.Context, c *call, request events.StopRequest) (nothing, error) {
	for request.All {
		t, err := s.d.awaitTerm(ctx, termPatience)
		if err == nil {
			err = t.empty(ctx, c.who.Name)
		}
		if err == nil {
			break
		}
		// Once begun it goes on in the next term, whether or not the client still waits.
		if ctx.Err() != nil || !s.d.emptying.Load() || events.CodeOf(err) != events.CodeUnavailable {
			s.d.emptying.Store(false)
			return nothing{}, err
		}
	}
	s.d.log.Info("stopping", "by", c.who.Name)
	s.bus.Leaving()
	s.d.stop()
	return nothing{}, nil
}

// empty cancels every job, and waits until every instance that the driver started is gone.
func (t *term) empty(ctx context.Context, by string) error {
	if t.paused.Load() {
		return events.Errorf(events.CodeConflict, "a restored dispatcher touches no instance: run muster resume first, or stop it without --all")
	}
	t.d.emptying.Store(true)
	if err := t.commit(func(s *scheduler.Scheduler) error {
		_, err := s.Cancel(by, events.Selector{All: true})
		s.Shutdown(by)
		for _, i := range slices.Clone(s.State().Instances()) {
			if mode, _ := i.Mode(); mode == events.ModeHold && !i.Host() {
				_ = s.SetMode(by, i.ID(), events.ModeRun) // One that refuses is already on its way out.
			}
		}
		return err
	}); err != nil {
		return err
	}
	// An agent that cannot be reached must not hold up the stop. Its instance is
	// destroyed under it; the jobs of a joined host stay cancelled.
	ending, cancel := context.WithTimeout(ctx, t.d.config.Load().Timeouts.Kill.Std()+10*time.Second)
	defer cancel()
	if err := t.await(ending, func(s *projector.State) bool { return s.Counts().Live() == 0 }); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if err := t.commit(func(s *scheduler.Scheduler) error {
		for _, i := range slices.Clone(s.State().Instances()) {
			if !i.Host() && i.Slots() > 0 {
				_ = s.SetMode(by, i.ID(), events.ModeKill) // No instance refuses this.
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return t.await(ctx, func(s *projector.State) bool {
		started, _ := s.Size()
		return started == 0 || t.d.source.driver == nil
	})
}

// releaseIdle stops the instances that run nothing, and waits until they are gone.
func (t *term) releaseIdle(ctx context.Context) error {
	if err := t.commit(func(s *scheduler.Scheduler) error {
		s.Shutdown("")
		return nil
	}); err != nil {
		return err
	}
	return t.await(ctx, func(s *projector.State) bool {
		return s.Paused() || !slices.ContainsFunc(s.Instances(), func(i *projector.Instance) bool {
			mode, _ := i.Mode()
			return !i.Host() && i.Slots() == 0 && mode != events.ModeHold
		})
	})
}
