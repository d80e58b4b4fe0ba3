package scheduler

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// limits counts jobs against the limits on how many run at once, during one pass.
type limits struct {
	paused                              bool
	maxJobs, concurrency, supervisorCap int
	// jobs and supervisors count the slots in use and the jobs mapped to booting instances.
	jobs, supervisors int
	// mapped counts only the latter, for submissions with a max_parallel.
	mapped map[*projector.Submission]int
	// concurrencyHeld says that the concurrency limit passed a job over.
	concurrencyHeld bool
}

func (p *pass) currentLimits() limits {
	l := limits{paused: p.state.Paused(), maxJobs: p.config.MaxJobs}
	l.concurrency, _ = p.state.Limit()
	l.jobs, l.supervisors, _ = p.state.Load()
	_, room := p.state.Size()
	if p.config.Driver != events.DriverNone {
		room += p.config.MaxInstances
	}
	for _, limit := range []int{l.maxJobs, l.concurrency} {
		if limit > 0 {
			room = min(room, limit)
		}
	}
	for _, q := range p.state.Quotas() {
		if q.Group == "" && p.inForce(&q) {
			room = min(room, q.Instances)
		}
	}
	l.supervisorCap = max(1, int(float64(room)*p.config.SupervisorFraction+1e-9))
	return l
}

// capped reports whether a job counts against the supervisor cap.
func capped(j *projector.Job) bool {
	is, nested := j.Class().Supervisor()
	return is && !nested
}

// holdsClass reports a limit that holds back this job's class and no other.
func (l *limits) holdsClass(j *projector.Job) (events.Block, bool) {
	if capped(j) && l.supervisors >= l.supervisorCap {
		return events.Block{Reason: events.ReasonSupervisorLimit, Limit: events.LimitSupervisors, Value: l.supervisorCap}, true
	}
	u := j.Submission()
	if most := u.Accepted().MaxParallel; most > 0 && u.Slots()+l.mapped[u] >= most {
		return events.Block{Reason: events.ReasonParallelLimit, Limit: events.LimitMaxParallel, Value: most}, true
	}
	return events.Block{}, false
}

// holdsAll reports a limit that holds back every further job.
func (l *limits) holdsAll() (events.Block, bool) {
	block := events.Block{Reason: events.ReasonClusterAtCapacity}
	switch {
	case l.paused:
		block.Limit = events.LimitPaused
	case l.maxJobs > 0 && l.jobs >= l.maxJobs && (l.concurrency == 0 || l.maxJobs <= l.concurrency):
		block.Limit, block.Value = events.LimitMaxJobs, l.maxJobs
	case l.concurrency > 0 && l.jobs >= l.concurrency:
		block.Limit, block.Value, l.concurrencyHeld = events.LimitConcurrency, l.concurrency, true
	}
	return block, block.Limit != ""
}

// count adds a job that was assigned, or mapped to a booting instance.
func (l *limits) count(j *projector.Job) {
	l.jobs++
	if capped(j) {
		l.supervisors++
	}
	if u := j.Submission(); j.Attempt() == nil && u.Accepted().MaxParallel > 0 {
		if l.mapped == nil {
			l.mapped = map[*projector.Submission]int{}
		}
		l.mapped[u]++
	}
}
