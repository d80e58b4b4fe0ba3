package projector

import (
	"fmt"

	"github.com/muster/muster/events"
)

// barrier is a set of jobs that others wait for. All that wait for the same
// set share one, so the cost follows the jobs on each side and not the pairs.
type barrier struct {
	After, AfterAny events.Ranges
	// Failed is the first job of After that did not succeed.
	Failed  events.JobID
	pending int
	waiters []*Job
}

func (b *barrier) key() string { return b.After.String() + ";" + b.AfterAny.String() }

// watch starts counting the jobs of b that have not ended.
func (s *State) watch(b *barrier) *barrier {
	for _, list := range []events.Ranges{b.After, b.AfterAny} {
		for id := range list.All() {
			if outcome := s.outcomes.get(id); outcome == "" {
				b.pending++
				s.watchers[id] = append(s.watchers[id], b)
			} else {
				b.see(id, outcome)
			}
		}
	}
	return b
}

func (b *barrier) see(id events.JobID, outcome events.State) {
	if b.Failed == 0 && outcome != events.Succeeded && b.After.Contains(id) {
		b.Failed = id
	}
}

// gate makes a new job wait for its dependencies.
func (s *State) gate(j *Job, e *events.JobAdded) error {
	u := j.Submission()
	switch {
	case e.AfterLike != 0:
		b := u.barrierOf[e.AfterLike]
		if b == nil {
			return fmt.Errorf("job %d has no dependencies to share", e.AfterLike)
		}
		j.waitAt(b)
	case len(e.After)+len(e.AfterAny) > 0:
		for _, list := range []events.Ranges{e.After, e.AfterAny} {
			for _, r := range list {
				if r.Last > s.log.LastJob {
					return fmt.Errorf("it depends on job %d, which does not exist", r.Last)
				}
			}
		}
		b := &barrier{After: e.After, AfterAny: e.AfterAny}
		if same := u.barrierLike[b.key()]; same != nil {
			b = same
		} else {
			s.watch(b)
		}
		u.share(j.id, b)
		j.waitAt(b)
	}
	if e.AfterEach != 0 {
		j.waitAt(s.watch(&barrier{After: events.IDs(e.AfterEach)}))
	}
	return nil
}

func (u *Submission) share(id events.JobID, b *barrier) {
	if u.barrierOf == nil {
		u.barrierOf, u.barrierLike = map[events.JobID]*barrier{}, map[string]*barrier{}
	}
	u.barrierOf[id], u.barrierLike[b.key()] = b, b
}

func (j *Job) waitAt(b *barrier) {
	j.note().gates = append(j.note().gates, b)
	if b.pending > 0 && b.Failed == 0 {
		b.waiters = append(b.waiters, j)
	}
}

// release tells the barriers that watch a job that it has ended.
func (s *State) release(ended *Job) {
	for _, b := range s.watchers[ended.id] {
		b.pending--
		if b.see(ended.id, ended.State()); b.pending > 0 && b.Failed == 0 {
			continue
		}
		for _, j := range b.waiters {
			if j.isUnsettled() {
				s.unsettled.Set(j.id, j)
			}
		}
		b.waiters = nil
	}
	delete(s.watchers, ended.id)
}

// Dependencies reports whether any of the job's dependencies has not ended,
// and names one that had to succeed and did not.
func (j *Job) Dependencies() (pending bool, failed events.JobID) {
	for _, b := range j.past().gates {
		pending = pending || b.pending > 0
		if failed == 0 {
			failed = b.Failed
		}
	}
	return pending, failed
}

// HasDependencies reports whether the job was submitted to wait for others.
func (j *Job) HasDependencies() bool { return len(j.past().gates) > 0 }

// Awaits reports whether a job that is about to be added will have to wait for its dependencies.
func (s *State) Awaits(e *events.JobAdded) bool {
	if e.AfterEach != 0 && s.outcomes.get(e.AfterEach) != events.Succeeded {
		return true
	}
	if e.AfterLike != 0 {
		b := s.submissions[e.Submission].barrierOf[e.AfterLike]
		return b != nil && (b.pending > 0 || b.Failed != 0)
	}
	var after, afterAny events.Counts
	for _, r := range e.After {
		s.outcomes.count(r, &after)
	}
	for _, r := range e.AfterAny {
		s.outcomes.count(r, &afterAny)
	}
	return after.Succeeded < e.After.Len() || afterAny.Live() > 0
}

// waitingFor lists the first few runs of a job's dependencies that have not
// ended, and says whether there are more.
func (s *State) waitingFor(j *Job) (list events.Ranges, more bool) {
	const most = 5
	for _, b := range j.past().gates {
		for _, ranges := range []events.Ranges{b.After, b.AfterAny} {
			for _, r := range ranges {
				for id := s.outcomes.next(r.First, r.Last, false); id <= r.Last; {
					if len(list) == most {
						return list.Sorted(), true
					}
					end := s.outcomes.next(id, r.Last, true)
					list = append(list, events.Range{First: id, Last: end - 1})
					id = s.outcomes.next(end, r.Last, false)
				}
			}
		}
	}
	return list.Sorted(), false
}
