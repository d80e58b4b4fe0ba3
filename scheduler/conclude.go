package scheduler

import (
	"cmp"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// messageLimit bounds, in bytes, a provider's or an agent's message in an event.
const messageLimit = 2000

func clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), messageLimit)], "")
}

// conclude records the end of an attempt, and ends or requeues its job.
func (s *Scheduler) conclude(a *projector.Attempt, cause events.Cause, result events.Result) {
	j := a.Job()
	result.Attempt, result.Message = j.Attempts(), clip(result.Message)
	end := func(state events.State, cause events.Cause) {
		s.emit(&events.JobEnded{JobHeader: about(j), State: state, Cause: cause, Result: result})
	}
	succeeded := cause == events.CauseExit && result.ExitCode != nil && *result.ExitCode == 0
	cause = blame(a, cause)
	own, ours := j.Failures()
	switch {
	case j.Doom() != "":
		if a.Stop() != j.Doom() {
			s.cancelChildren(j)
		}
		end(events.Cancelled, j.Doom())
	case succeeded:
		end(events.Succeeded, events.CauseExit)
	case j.State() == events.Queued:
		s.emit(&events.JobExited{JobHeader: about(j), Result: result})
		s.recheck(j.Class())
	case cause == events.CauseRecalled || cause == events.CausePriorityZero:
		s.unlock(j, &events.JobUnlocked{Cause: cause, Result: result})
	case cause.OwnFailure() && own >= j.Retries():
		end(events.Failed, cause)
	case cause.OurFailure() && j.AtMostOnce() && cause != events.CauseStartError:
		result.Message = cmp.Or(result.Message, "not tried again because of at_most_once")
		end(events.Failed, cause)
	case cause.OurFailure() && ours+1 >= s.state.Config().MaxAttempts:
		result.Message = cmp.Or(result.Message, "max_attempts is spent")
		end(events.Failed, cause)
	default:
		s.unlock(j, &events.JobUnlocked{Cause: cause, Result: result, Until: s.nextBackoff(j)})
	}
	s.drainIfFaulty(a.Instance())
}

// blame is the cause to record for an attempt that did not succeed, given the one reported.
func blame(a *projector.Attempt, reported events.Cause) events.Cause {
	state, _ := a.Instance().State()
	switch {
	case reported == events.CauseRecalled && !a.Started(), reported.OurFailure():
		return reported
	case a.Stop() == events.CausePriorityZero:
		return a.Stop()
	case reported.OwnFailure() && state != events.StateStopping:
		return reported
	}
	return events.CauseInstanceLost
}
