package dispatcher

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
	"github.com/muster/muster/scheduler/internal/loop"
)

const (
	// tick is the longest that a term goes without looking at the clocks and the connection.
	tick = events.Second
	// frozenAfter is the gap between two looks that shows this process to have stood still.
	frozenAfter = 2500 * events.Millisecond
	// lastCommitPatience is how long a commit in flight may take once the term is over.
	lastCommitPatience = 5 * time.Second
)

// term is the life of one state in one loop: from taking the lead to a failed commit or a stop.
type term struct {
	*link
	d *Dispatcher
	// ctx ends with the term, and tasks are the goroutines that it waits for.
	ctx   context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	loop    *loop.Loop
	inbox   inbox
	readers *readers
	waiters *waiters
	parcels *parcels
	// retrying is held while a request to retry is served.
	retrying *semaphore.Weighted

	// cluster is set before the term is shown to anyone.
	cluster string
	paused  atomic.Bool
	// now is the time of the latest look at the clock, and written the last event that was sent to the log.
	now     atomic.Int64
	written atomic.Uint64
	// committing is when the commit in flight began, on the steady clock, or 0.
	committing atomic.Int64
	// snapshot is the last event of the newest snapshot.
	snapshot atomic.Uint64

	// The rest belongs to the goroutine that runs the turns.
	state      *projector.State
	writer     *journal.Writer
	clock      clock
	reconnects uint64
	commitTime time.Duration
}

func (d *Dispatcher) newTerm(ctx context.Context, l *link, r *replica) (*term, error) {
	paused, err := l.journal.Paused(ctx)
	if err != nil {
		return nil, err
	}
	state, writer, err := r.handOver(ctx)
	if err != nil {
		return nil, err
	}
	t := &term{link: l, d: d, state: state, writer: writer, clock: newClock(d.options.clocks(), state.Time())}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.loop = loop.New(state, t, d.log)
	t.inbox.arrived = make(chan struct{}, 1)
	t.readers, t.waiters, t.parcels = newReaders(t.loop.Read), newWaiters(), newParcels(l.journal)
	t.retrying = semaphore.NewWeighted(1)
	t.paused.Store(paused)
	t.snapshot.Store(r.snapshot)
	return t, nil
}

// serve runs the term to its end. It reports and clears strain, which an earlier term left.
func (t *term) serve(strain *error) (err error) {
	// A commit in flight gets time to finish, so that a stop leaves a state worth a snapshot.
	commits, abandon := context.WithCancel(context.WithoutCancel(t.ctx))
	defer abandon()
	defer context.AfterFunc(t.ctx, func() { time.AfterFunc(lastCommitPatience, abandon) })()

	t.d.reloading.Lock()
	first := []loop.Input{{Apply: t.takeLead}}
	if *strain != nil {
		first = append(first, overloadBy(*strain))
	}
	wake, err := t.turn(commits, first)
	if err == nil {
		*strain, t.cluster = nil, t.state.Cluster()
		t.d.assume(role{term: t, read: t.loop.Read})
	}
	t.d.reloading.Unlock()
	if err == nil {
		t.d.log.Info("leading", "epoch", t.state.Epoch(), "seq", t.state.Seq(), "snapshot", t.snapshot.Load(), "jobs", t.state.Counts().Live())
		if t.paused.Load() {
			t.d.log.Warn("this log was restored, so nothing is scheduled and no instance is touched until: muster resume")
		}
		t.tasks.Go(func() { t.waiters.run(t.ctx, t.loop.Read) })
		t.tasks.Go(t.watchFleet)
		t.tasks.Go(t.keepHouse)
		t.tasks.Go(t.tendMemory)
		t.tasks.Go(t.sweepParcels)
		err = t.turns(commits, wake)
	}
	t.finish(err)
	return err
}

func (t *term) takeLead(s *scheduler.Scheduler) {
	s.Lead(scheduler.Leader{
		Cluster: strings.ToLower(rand.Text()[:16]), Name: t.d.name, Release: t.d.options.Release, Paused: t.paused.Load(),
	}, public(t.d.config.Load()))
}

func overloadBy(strain error) loop.Input {
	return loop.Input{Apply: func(s *scheduler.Scheduler) { s.Overload("", events.CauseCommitTrouble, strain.Error()) }}
}

// turns runs a turn whenever there is input or one is due.
func (t *term) turns(commits context.Context, wake events.Time) (err error) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var inputs []loop.Input
	for {
		sleep := tick
		if wake != 0 {
			sleep = min(tick, wake.Sub(t.clock.now)-(t.d.options.clocks().steady-t.clock.steady))
		}
		if sleep > 0 {
			timer.Reset(sleep.Std())
			select {
			case <-t.ctx.Done():
			case <-t.inbox.arrived:
			case <-timer.C:
			}
		}
		if t.ctx.Err() != nil {
			return context.Cause(t.ctx)
		}
		clear(inputs)
		inputs = t.inbox.take(t.disruptions(inputs[:0]))
		if len(inputs) == 0 && (wake == 0 || wake > t.clock.now) {
			continue
		}
		if wake, err = t.turn(commits, inputs); err != nil {
			return err
		}
	}
}

// disruptions reads the clock, and appends what has happened to time, the connection and commits since it last did.
func (t *term) disruptions(inputs []loop.Input) []loop.Input {
	passed, step := t.clock.advance(t.d.options.clocks())
	t.now.Store(int64(t.clock.now))
	if step > 0 {
		t.d.log.Warn("the clock jumped forward, and every deadline with it", "by", step)
		inputs = append(inputs, loop.Input{Apply: func(s *scheduler.Scheduler) { s.ClockStepped(step) }})
	}
	conn := t.bus.Conn()
	if reconnects := conn.Stats().Reconnects; passed > frozenAfter || reconnects != t.reconnects || !conn.IsConnected() {
		t.reconnects = reconnects
		inputs = append(inputs, loop.Input{Apply: (*scheduler.Scheduler).Reconnected})
	}
	if strain := t.writer.Strain(); strain != nil {
		inputs = append(inputs, overloadBy(strain))
	}
	return inputs
}

func (t *term) turn(ctx context.Context, inputs []loop.Input) (events.Time, error) {
	began, seq := time.Now(), t.state.Seq()
	t.now.Store(int64(t.clock.now))
	t.commitTime = 0
	wake, err := t.loop.Turn(ctx, t.clock.now, inputs)
	if err == nil && t.state.Seq() != seq {
		t.waiters.wake()
		t.d.metrics.Turned(time.Since(began)-t.commitTime, t.commitTime)
	}
	return wake, err
}

// Append commits a turn's events.
func (t *term) Append(ctx context.Context, batch []events.Event) error {
	began := time.Now()
	t.committing.Store(int64(began.Sub(processStart)))
	defer t.committing.Store(0)
	t.written.Store(batch[len(batch)-1].Head().Seq)
	if err := t.writer.Append(ctx, batch); err != nil {
		return err
	}
	t.commitTime = time.Since(began)
	t.d.metrics.Committed(t.state, batch)
	return nil
}

// finish turns away whoever still waits, and after a stop leaves what makes the next start quick.
func (t *term) finish(cause error) {
	stopping := t.d.life.Err() != nil
	trouble := errRebuilding
	if stopping {
		trouble = errStopping
		t.bus.Leaving()
	}
	t.d.assume(role{trouble: trouble})
	t.end(cause)
	for _, in := range t.inbox.close() {
		if in.Done != nil {
			in.Done(nil, trouble)
		}
	}
	t.tasks.Wait()
	if stopping && errors.Is(cause, context.Canceled) {
		t.snapshotAtStop()
	}
	if err := t.writer.Close(); err != nil {
		t.d.log.Warn("recording where the log ends", "error", err)
	}
}

// post hands the scheduler an input that needs no answer.
func (t *term) post(apply func(*scheduler.Scheduler)) { t.inbox.put(loop.Input{Apply: apply}) }

// commit runs apply in the next turn, and returns its error once that turn is committed.
func (t *term) commit(apply func(*scheduler.Scheduler) error) error {
	var refusal error
	var wrote bool
	done := make(chan error, 1)
	t.inbox.put(loop.Input{
		Apply: func(s *scheduler.Scheduler) {
			before := s.State().Seq()
			refusal = apply(s)
			wrote = s.State().Seq() != before
		},
		Done: func(_ *scheduler.Scheduler, err error) { done <- err },
	})
	if err := <-done; err != nil {
		return uncommitted(err)
	}
	// An answer that no commit stands behind has not passed the fence: a leader
	// that was overtaken would say that there is no such job, or nothing to cancel.
	if !wrote && !t.bus.Embedded() {
		if err := t.confirmLead(t.ctx); err != nil {
			return events.Errorf(events.CodeUnavailable, "confirming the lead: %v", err)
		}
	}
	return refusal
}

// uncommitted is what a caller hears of a failed turn. Some of that turn may be in the log, so
// it is told to ask again, unless the turn failed in a way that asking again would only repeat.
func uncommitted(err error) error {
	switch events.CodeOf(err) {
	case events.CodeUnavailable:
		return err
	case events.CodeNoSpace:
		return events.Errorf(events.CodeUnavailable, "the commit failed: %v", err)
	}
	summary, _, _ := strings.Cut(err.Error(), "\n")
	return events.Errorf(refusalOf(err).Code, "the commit failed: %s", summary)
}
