package dispatcher

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/events"
)

// newSteppedRig returns a rig, and what steps its dispatcher's wall clock.
func newSteppedRig(t *testing.T, config string) (r *rig, step func(events.Duration)) {
	t.Helper()
	t.Parallel()
	r = newFolder(t, config)
	var offset atomic.Int64
	r.options.clocks = func() reading {
		now := readClocks()
		now.wall = now.wall.Add(events.Duration(offset.Load()))
		return now
	}
	r.start()
	r.Client = r.connect("")
	return r, func(by events.Duration) { offset.Add(int64(by)) }
}

func (r *rig) wantTimesInOrder() {
	r.t.Helper()
	var last events.Time
	for _, e := range logged[events.Event](r) {
		if e.Head().Time < last {
			r.t.Errorf("event %d is earlier than the one before it", e.Head().Seq)
		}
		last = e.Head().Time
	}
}

func TestASteppedClockFiresNoTimeOutAndReordersNothing(t *testing.T) {
	for name, by := range map[string]events.Duration{"forward": events.Hour, "back": -events.Hour} {
		t.Run(name, func(t *testing.T) {
			r, step := newSteppedRig(t, twoSlots+"backoff: {initial: 20m, max: 20m}\ntimeouts: {silent: 10m, idle: 10m}\n")
			wait, open := gate(t)
			failing, running, waiting := sh("false"), sh(wait), sh("true")
			failing.Retries = new(1)
			running.CPUs, running.TimeLimit = new(2*events.CPU), new(30*events.Minute)
			waiting.CPUs, waiting.WaitLimit = new(2*events.CPU), new(30*events.Minute)
			r.submit(failing)
			r.eventually("job 1 backs off", func() bool { return must(r.Why(r.ctx, 1))(t).Queue == events.QueueBackoff })
			r.submit(running, waiting)
			r.awaitState(2, events.Running)

			step(by)
			waiting.WaitLimit = nil
			r.submit(waiting)
			// A time-out that is really due still fires.
			waiting.WaitLimit = new(100 * events.Millisecond)
			equal(t, "a short wait limit", r.wait(only(r.submit(waiting).First)), events.Counts{Failed: 1})
			open()
			equal(t, "counts", r.wait(only(2, 3, 4)), events.Counts{Succeeded: 3})
			var started []events.JobID
			for _, e := range logged[*events.JobStarted](r) {
				started = append(started, e.Job)
			}
			equal(t, "starts", started, []events.JobID{1, 2, 3, 4})
			equal(t, "instances stopped", len(logged[*events.InstanceStopping](r)), 0)
			equal(t, "the step is in the log", len(logged[*events.ClusterClockStepped](r)) > 0, by > 0)
			r.wantTimesInOrder()
		})
	}
}

func TestADispatcherThatWasDownKeepsItsFleet(t *testing.T) {
	for name, by := range map[string]events.Duration{"for an hour": events.Hour, "while the clock went back": -events.Hour} {
		t.Run(name, func(t *testing.T) {
			r, step := newSteppedRig(t, twoSlots)
			wait, open := gate(t)
			r.submit(sh(wait))
			r.awaitState(1, events.Running)
			r.halt()
			step(by)
			r.start()
			equal(t, "a new job", r.wait(only(r.submit(sh("true")).First)), events.Counts{Succeeded: 1})
			open()
			equal(t, "the old job", r.wait(only(1)), events.Counts{Succeeded: 1})
			equal(t, "starts", len(logged[*events.JobStarted](r)), 2)
			equal(t, "instances stopped", len(logged[*events.InstanceStopping](r)), 0)
			r.wantTimesInOrder()
		})
	}
}

func TestWhyCountsUpToTheMomentOfAsking(t *testing.T) {
	r := newRig(t, noDriver)
	id := r.submit(sh("true")).First
	for range 3 {
		asked := events.TimeOf(time.Now())
		if why := must(r.Why(r.ctx, id))(t); why.AsOf < asked {
			t.Errorf("the waits stop %s before the question", asked.Sub(why.AsOf))
		}
	}
}
