package scheduler

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// limits counts jobs against the limits on how many run at once, during one pass.
type limits struct {
	paused                              bool
	maxJobs, concurrency, supervisorCap int
	// places is how many jobs max_jobs and jobs_per_instance let run at once, or 0 for any number.
	places int
	// jobs, supervisors and nested count the slots in use and the jobs mapped to booting instances.
	jobs, supervisors, nested int
	// mapped counts only the latter, for submissions with a max_parallel.
	mapped map[*projector.Submission]int
	// concurrencyHeld says that the concurrency limit passed a job over.
	concurrencyHeld bool
}

func (p *pass) currentLimits() limits {
	l := limits{paused: p.state.Paused(), maxJobs: p.config.MaxJobs}
	l.concurrency, _ = p.state.Limit()
	l.jobs, l.supervisors, _ = p.state.Load()
	l.nested = p.state.Nested()
	_, hosts := p.state.Size()
	instances := 0
	if p.config.Driver != events.DriverNone {
		instances = p.config.MaxInstances
	}
	room := hosts + instances
	for _, q := range p.state.Quotas() {
		if q.Group == "" && p.inForce(&q) {
			room, instances = min(room, q.Instances), min(instances, q.Instances)
		}
	}
	for _, limit := range []int{l.maxJobs, l.concurrency} {
		if limit > 0 {
			room = min(room, limit)
		}
	}
	// Even after a quota that allowed nothing, a job that runs has an instance.
	if l.places = max(1, hosts+instances) * p.config.JobsPerInstance; l.maxJobs > 0 && (l.places == 0 || l.maxJobs < l.places) {
		l.places = l.maxJobs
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
	if l.lastPlace(j) {
		return events.Block{Reason: events.ReasonSupervisorLimit, Limit: events.LimitSupervisors, Value: l.places - 1}, true
	}
	u := j.Submission()
	if most := u.Accepted().MaxParallel; most > 0 && u.Slots()+l.mapped[u] >= most {
		return events.Block{Reason: events.ReasonParallelLimit, Limit: events.LimitMaxParallel, Value: most}, true
	}
	return events.Block{}, false
}

// lastPlace reports whether a supervisor would leave no place for any other
// job. The cap does not count nested ones, so they could take all and then wait for ever.
func (l *limits) lastPlace(j *projector.Job) bool {
	is, nested := j.Class().Supervisor()
	others := l.supervisors + l.nested
	return is && (nested || l.nested > 0) && l.places > 0 && others > 0 && others+1 >= l.places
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
	if is, nested := j.Class().Supervisor(); nested {
		l.nested++
	} else if is {
		l.supervisors++
	}
	if u := j.Submission(); j.Attempt() == nil && u.Accepted().MaxParallel > 0 {
		if l.mapped == nil {
			l.mapped = map[*projector.Submission]int{}
		}
		l.mapped[u]++
	}
}
