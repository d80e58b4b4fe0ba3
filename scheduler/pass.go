package scheduler

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// The simple model of a pass: take every locked and active job in rank order.
// Pass over one that a limit holds back. Otherwise put it on the best instance
// with room, or request one for it, or note why it must wait. The first job
// that needs an instance at a quota or at max_instances stops the pass.
//
// This pass must equal that one, at a cost that does not grow with the queue:
// a job that must wait speaks for the rest of its lane, and once the pass has
// stopped, the lanes that it has not reached share one reason.
//
// Which booting instance a locked job waits for is not in the log. Each pass
// works it out anew, which is how the best-ranked job gets the first to be ready.
type pass struct {
	*Scheduler
	config *events.Config
	walk   *projector.Walk
	limits limits

	// berths are the instances that are not ready yet, and creating counts the unanswered requests.
	berths   []*berth
	creating int
	// leaving has the cloud instances that are stopping.
	leaving []*projector.Instance

	// stopped is the reason of everything behind the job that stopped the pass.
	stopped *events.Block
	// closed has the quota groups that a job waits in line for.
	closed map[string]bool
	// wanted lists the quota groups, or "" for all, in which an idle instance should make room.
	wanted []string
	// reserved lists the needs of jobs that wait for room. A host that could serve one takes no later job.
	reserved []*events.Needs
	// spare has the hosts that still take jobs after a stop.
	spare []*projector.Instance

	verdicts []verdict
	// passedRefused says that a job was passed over because the cloud has already refused it.
	passedRefused, requested, assigned bool
}

// schedule runs a pass and records its outcome.
func (s *Scheduler) schedule() {
	before := s.state.Seq()
	p := s.runPass()
	if p.passedRefused && !p.requested {
		clear(s.refused)
		p = s.runPass()
	}
	p.makeRoom()
	p.assignAhead()
	decided := s.state.Seq() != before
	p.explain()
	// What a pass decides can change the case of a job that it has already visited, so
	// another follows: with the answer to an assignment or a request, or else at once.
	if !decided {
		s.passed = s.state.Seq()
	} else if !p.requested && !p.assigned {
		s.wakeAt(s.now)
	}
	s.liftLimit(p.limits.concurrencyHeld)
}

func (s *Scheduler) runPass() *pass {
	s.passAgain = 0
	p := &pass{Scheduler: s, config: s.state.Config(), walk: s.state.Walk()}
	p.limits = p.currentLimits()
	for _, i := range s.state.Changing() {
		p.survey(i)
	}
	for j, lane := p.walk.Next(); j != nil && p.visit(j, lane); j, lane = p.walk.Next() {
	}
	return p
}

// visit deals with one job, and reports whether the pass goes on.
func (p *pass) visit(j *projector.Job, lane *projector.Lane) bool {
	locked := j.State() == events.Locked
	if !locked && p.stopped != nil && len(p.spare) == 0 {
		return false
	}
	f := p.fit(j.Class())
	if !f.possible() { // refile has yet to reach it
		p.walk.SkipLane()
		return true
	}
	if block, held := p.limits.holdsClass(j); held {
		if locked && block.Reason == events.ReasonSupervisorLimit {
			p.unlock(j, &events.JobUnlocked{Cause: events.CauseSupervisorLimit})
		} else {
			p.wait(j, lane, block)
		}
		return true
	}
	if block, held := p.limits.holdsAll(); held {
		if locked {
			p.wait(j, lane, block)
		} else if p.stopped == nil {
			p.stopped = &block
		}
		return locked
	}
	switch {
	case p.place(j, f):
	case p.stopped == nil:
		p.acquire(j, lane, f)
	case locked:
		p.giveUpLock(j, *p.stopped)
	default:
		p.reserveHosts(f)
		p.walk.SkipLane()
	}
	return true
}

func (p *pass) lock(j *projector.Job) {
	if j.State() == events.Queued {
		p.emit(&events.JobLocked{JobHeader: about(j)})
	}
}

// giveUpLock unlocks a job behind the next in line that no instance has room for.
func (p *pass) giveUpLock(j *projector.Job, block events.Block) {
	cause := events.CauseMaxInstances
	if block.Reason == events.ReasonAtQuota {
		cause = events.CauseQuota
	}
	p.unlock(j, &events.JobUnlocked{Cause: cause})
}

// wait notes why a job and the rest of its lane stay where they are.
func (p *pass) wait(j *projector.Job, lane *projector.Lane, block events.Block) {
	p.note(j, lane, block)
	if j.State() == events.Locked && capped(j) {
		// It keeps its lock, so it counts, and one behind it may be in excess.
		p.limits.supervisors++
		return
	}
	p.walk.SkipLane()
}

// pending reports whether a time is still to come, and then has a pass run when it does.
func (p *pass) pending(at events.Time) bool {
	if at > p.now {
		p.passAgain = earlier(p.passAgain, at)
	}
	return at > p.now
}
