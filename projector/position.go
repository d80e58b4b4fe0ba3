package projector

import "github.com/muster/muster/events"

// positioned reports whether the lane's reason gives its jobs a queue position.
func (s *State) positioned(l *Lane) bool {
	if l.place == inActive && l.own.Reason == "" {
		return s.Common().Reason.HasPosition()
	}
	return l.own.Reason.HasPosition()
}

// position is the queue position of a job that has one, and the job just ahead of it.
func (s *State) position(j *Job) (position int, behind events.JobID) {
	r, nearest := j.rank(), rank(0)
	s.queue.heads.Scan(func(head rank, l *Lane) bool {
		if head < r && l.from < r && s.positioned(l) {
			position += l.before(r) - l.before(l.from)
			l.jobs.Descend(r-1, func(at rank, ahead *Job) bool {
				if at >= l.from && at > nearest {
					nearest, behind = at, ahead.id
				}
				return false
			})
		}
		return head < r
	})
	return position + 1, behind
}

// Waiting counts the jobs that wait, by reason, at a cost that follows the lanes.
func (s *State) Waiting() map[events.Reason]int {
	counts := map[events.Reason]int{}
	for _, l := range s.Lanes() {
		booting := l.Booting()
		counts[events.ReasonInstanceBooting] += booting
		if j := l.atOrAfter(l.from); booting < l.Len() {
			counts[s.Block(j).Reason] += l.Len() - booting
		}
	}
	for clock, n := range s.queue.asideBy[:laneClockID] {
		counts[reasons[clock]] += n
	}
	for reason, n := range counts {
		if n == 0 {
			delete(counts, reason)
		}
	}
	return counts
}

// LongestWaiting is when the oldest job that is locked or active was
// submitted, looking at the first job of each priority in each lane; or 0.
func (s *State) LongestWaiting() (submitted events.Time) {
	s.queue.heads.Scan(func(_ rank, l *Lane) bool {
		for j := l.First(); j != nil; j = l.atOrAfter(j.rank() | (1<<idBits - 1)) {
			if submitted == 0 || j.submitted < submitted {
				submitted = j.submitted
			}
		}
		return true
	})
	return submitted
}
