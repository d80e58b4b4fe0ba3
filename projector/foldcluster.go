package projector

import (
	"errors"

	"github.com/muster/muster/events"
)

func (s *State) foldCluster(e events.Event) error {
	switch e := e.(type) {
	case *events.ClusterCreated:
		s.log.Cluster = e.Cluster
	case *events.ClusterLeader:
		s.log.Epoch, s.log.Paused = e.Epoch, e.Paused
	case *events.ClusterConfigured:
		s.log.Config = e.Config
	case *events.ClusterSubmitted:
		return s.accept(e)
	case *events.ClusterCancelling:
		return s.cancel(e)
	case *events.ClusterBlocked:
		return s.block(e)
	case *events.ClusterLimited:
		s.log.Limit = e.Limit
		if e.Cause != events.CauseQuietMinute {
			s.log.Overloaded = e.Time
		}
	case *events.ClusterClockStepped:
		s.stepClock(e.By)
	case *events.ClusterStray, *events.ClusterArchived:
	default:
		return errors.New("it names no job or instance")
	}
	return nil
}

// cancellation is a cancel that also covers the jobs up to UpTo that were not yet added.
type cancellation struct {
	Selector events.Selector
	UpTo     events.JobID
	Doom     doom
}

// cancel takes the selected jobs out of the pass at once. Their own events follow.
func (s *State) cancel(e *events.ClusterCancelling) error {
	c := cancellation{Selector: e.Selector, UpTo: s.log.LastJob, Doom: doomedItself}
	c.Selector.Jobs = c.Selector.Jobs.Sorted()
	if e.Cause == events.CauseParentCancelled {
		c.Doom = doomedWithParent
	}
	jobs, err := s.Select(c.Selector)
	if err != nil {
		return err
	}
	for j := range jobs {
		if j.place <= running && j.doom == spared {
			waited := s.detach(j)
			j.doom = c.Doom
			s.attach(j, &waited)
		}
	}
	if len(s.adding) > 0 {
		s.log.Cancels = append(s.log.Cancels, c)
	}
	return nil
}
