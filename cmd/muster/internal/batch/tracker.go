package batch

import (
	"slices"
	"sync"

	"github.com/muster/muster/events"
)

// tracker counts a batch's jobs by state, and queues their endings.
type tracker struct {
	jobs events.Ranges
	// ended has room for every job, so that slow printing never delays a halt.
	ended     chan *Ending
	onFailure func()
	// recalled are the jobs whose endings came from a status, not from the log.
	recalled map[events.JobID]bool
	// order, when it is kept, is the jobs still to hand over, and held are those that ended early.
	order events.Ranges
	held  map[events.JobID]*Ending

	mu       sync.Mutex
	total    int
	running  map[events.JobID]bool
	finished events.Counts
}

func newTracker(ids events.Ranges, keepOrder bool) *tracker {
	t := &tracker{jobs: ids.Sorted(), onFailure: func() {}, recalled: map[events.JobID]bool{}, running: map[events.JobID]bool{}}
	t.total = t.jobs.Len()
	t.ended = make(chan *Ending, t.total)
	if keepOrder {
		t.order, t.held = slices.Clone(ids), map[events.JobID]*Ending{}
	}
	return t
}

// counts may be called from any goroutine. It counts locked jobs as queued.
func (t *tracker) counts() events.Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.finished
	c.Running = len(t.running)
	c.Queued = t.total - c.Ended() - c.Running
	return c
}

func (t *tracker) done() bool { return t.counts().Live() == 0 }

func (t *tracker) apply(e events.Event) {
	id := events.JobOf(e)
	if !t.jobs.Contains(id) || t.recalled[id] {
		return
	}
	switch e := e.(type) {
	case *events.JobStarted:
		t.setRunning(id, true)
	case *events.JobUnlocked:
		t.setRunning(id, false)
	case *events.JobEnded:
		t.end(&Ending{Job: id, State: e.State, Cause: e.Cause, ExitCode: e.ExitCode, result: &e.Result})
	}
}

// recall takes a job's state from its status.
func (t *tracker) recall(j *events.JobStatus) {
	if !j.State.Ended() {
		t.setRunning(j.ID, j.State == events.Running)
		return
	}
	t.recalled[j.ID] = true
	t.end(&Ending{Job: j.ID, State: j.State, Cause: j.Cause, ExitCode: j.ExitCode})
}

func (t *tracker) setRunning(id events.JobID, running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if running {
		t.running[id] = true
	} else {
		delete(t.running, id)
	}
}

func (t *tracker) end(e *Ending) {
	t.mu.Lock()
	delete(t.running, e.Job)
	t.finished.Add(e.State, 1)
	t.mu.Unlock()
	if e.State == events.Failed {
		t.onFailure()
	}
	if t.held == nil {
		t.ended <- e
		return
	}
	t.held[e.Job] = e
	for len(t.order) > 0 && t.held[t.order[0].First] != nil {
		next := &t.order[0]
		t.ended <- t.held[next.First]
		delete(t.held, next.First)
		if next.First++; next.First > next.Last {
			t.order = t.order[1:]
		}
	}
}
