// Package loop is the dispatcher's turn, the same under serve and simulate:
// apply the inputs, let the scheduler decide, commit, and only then act.
package loop

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
)

// Input is something that happened. Either function may be nil.
type Input struct {
	// Apply tells the scheduler.
	Apply func(*scheduler.Scheduler)
	// Done follows the turn's commit. It may only read, and must not look at the state after an error.
	Done func(s *scheduler.Scheduler, commitErr error)
}

// World is what a turn acts on. Only Append may block; the answers to the other calls come back as inputs.
type World interface {
	Append(ctx context.Context, batch []events.Event) error
	Create(cloud.Launch)
	Destroy(cloud.Machine)
	Load(id events.SubmissionID, stored string)
	Poke(events.InstanceID)
}

// Loop owns a state for one leader's term.
type Loop struct {
	scheduler *scheduler.Scheduler
	world     World
	log       *slog.Logger

	// mu is held for writing while the state is ahead of the log.
	mu     sync.RWMutex
	broken error
}

// New returns a loop that takes over state.
func New(state *projector.State, w World, log *slog.Logger) *Loop {
	return &Loop{scheduler: scheduler.New(state), world: w, log: log}
}

// Turn runs one turn, and returns when the next is due without input: 0 for
// never, now or earlier for at once. After an error the state may be ahead of
// the log, so the caller discards the loop and rebuilds the state.
func (l *Loop) Turn(ctx context.Context, now events.Time, inputs []Input) (wake events.Time, err error) {
	decision, err := l.commit(ctx, now, inputs)
	for _, in := range inputs {
		if in.Done != nil {
			in.Done(l.scheduler, err)
		}
	}
	if err != nil {
		return 0, err
	}
	for _, id := range decision.Poke {
		l.world.Poke(id)
	}
	for _, m := range decision.Destroy {
		l.world.Destroy(m)
	}
	for _, launch := range decision.Create {
		l.world.Create(launch)
	}
	for _, sub := range decision.Load {
		l.world.Load(sub.Submission, sub.Stored)
	}
	l.narrate(ctx, decision.Events)
	return decision.Wake, nil
}

func (l *Loop) commit(ctx context.Context, now events.Time, inputs []Input) (decision scheduler.Decision, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		return decision, l.broken
	}
	if decision, err = l.decide(now, inputs); err == nil && len(decision.Events) > 0 {
		err = l.world.Append(ctx, decision.Events)
	}
	l.broken = err
	return decision, err
}

// decide turns a panic into an error, so that a bug costs one turn's inputs and not the running jobs' dispatcher.
func (l *Loop) decide(now events.Time, inputs []Input) (decision scheduler.Decision, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the scheduler failed, which is a bug: %v\n%s", problem, debug.Stack())
		}
	}()
	l.scheduler.Begin(now)
	for _, in := range inputs {
		if in.Apply != nil {
			in.Apply(l.scheduler)
		}
	}
	return l.scheduler.Decide(), nil
}

// Read shows the committed state to a function that only reads it. It is safe
// from any goroutine, and holds up the next turn for as long as it takes.
func (l *Loop) Read(read func(*projector.State)) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.broken != nil {
		return events.Errorf(events.CodeUnavailable, "the dispatcher is rebuilding its state after a failed commit")
	}
	read(l.scheduler.State())
	return nil
}
