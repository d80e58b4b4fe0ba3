package scheduler

import "github.com/muster/muster/events"

// Overload lowers the concurrency limit to one less than the jobs that run.
// The cause is events.CauseOverload or events.CauseCommitTrouble.
func (s *Scheduler) Overload(by string, cause events.Cause, message string) {
	limit := max(1, s.state.Counts().Running-1)
	s.emit(&events.ClusterLimited{Limit: limit, Cause: cause, By: by, Message: clip(message)})
	s.quietSince = s.now
}

// raiseLimit raises the concurrency limit after each quiet minute.
func (s *Scheduler) raiseLimit() {
	limit, overloaded := s.state.Limit()
	if limit == 0 {
		return
	}
	if s.quietSince == 0 {
		// Keep to the minutes of the leader before, without making up for those that were missed.
		s.quietSince = s.now - events.Time(s.now.Sub(overloaded)%events.Minute)
	}
	if !s.due(s.quietSince.Add(events.Minute)) {
		return
	}
	s.quietSince, s.passAgain = s.now, s.now
	s.wakeAt(s.now.Add(events.Minute))
	if raised := s.state.Counts().Running*11/10 + 1; raised > limit {
		s.emit(&events.ClusterLimited{Limit: raised, Cause: events.CauseQuietMinute})
	}
}

// liftLimit lifts the concurrency limit once there has been a quiet minute and it passes no job over.
func (s *Scheduler) liftLimit(held bool) {
	if limit, overloaded := s.state.Limit(); limit > 0 && !held && s.quietSince > overloaded && s.now.Sub(overloaded) >= events.Minute {
		s.emit(&events.ClusterLimited{Cause: events.CauseQuietMinute})
		s.wakeAt(s.now) // the supervisor cap rises with it
	}
}
