package scheduler

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// doubled is the wait after the n-th failure in a row.
func doubled(b events.Backoff, n int) events.Duration {
	wait := b.Initial
	for ; n > 1 && wait > 0 && wait < b.Max; n-- {
		wait *= 2
	}
	return min(wait, b.Max)
}

// nextBackoff is when the back-off that a job is about to earn ends. Its
// jitter, up to a tenth, follows from the job's ID, so that jobs that failed
// together come back apart and the same log always gives the same times.
func (s *Scheduler) nextBackoff(j *projector.Job) events.Time {
	const golden, steps = 0x9e3779b97f4a7c15, 1 << 10
	earned, _ := j.Backoff()
	wait := doubled(s.state.Config().Backoff, earned+1)
	jitter := wait / 10 / steps * events.Duration(uint64(j.ID())*golden>>54)
	return s.now.Add(wait + jitter - jitter%events.Millisecond)
}
