package dispatcher

import (
	"fmt"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scheduler/internal/plan"
)

// An event that is too large for the bus could never be committed, so whatever
// would lead to one is refused beforehand. This matters on an external cluster,
// whose max_payload may be a small part of the embedded server's.

const (
	// eventRoom is kept in an event for the fields that the scheduler fills in.
	eventRoom = 2 << 10
	// largeID is as long, when written out, as a job's ID can become.
	largeID = 1 << 42
	// rangeBytes is the most that a range of jobs takes in an event, and otherBytes all of a job's small fields.
	rangeBytes, otherBytes = 30, 80 << 10
)

func (t *term) checkEventSize(e events.Event, what string) error {
	payload, err := events.Marshal(e)
	if limit := t.journal.MaxEventBytes() - eventRoom; len(payload) > limit {
		return tooLarge(what, len(payload), limit)
	}
	return err
}

func tooLarge(what string, size, limit int) error {
	return events.Errorf(events.CodeTooLarge, "%s takes %v, and the NATS server's max_payload allows %v: make it smaller, or raise that",
		what, events.Bytes(size), events.Bytes(limit))
}

// checkPlan checks the events that accepting a plan would write.
func (t *term) checkPlan(p *plan.Plan) error {
	limit := t.journal.MaxEventBytes()
	if p.LargestEvent() < limit {
		return nil
	}
	bound := p.Bind(largeID, nil)
	if err := t.checkEventSize(&events.ClusterSubmitted{Keys: bound.Keys()}, "the list of keys"); err != nil {
		return err
	}
	for n := range bound.Count() {
		job := bound.Job(n)
		most := otherBytes + len(job.Item) + rangeBytes*(len(job.After)+len(job.AfterAny))
		for _, word := range job.Command {
			most += len(word) + 5
		}
		if most < limit {
			continue
		}
		if err := t.checkEventSize(job, fmt.Sprintf("the command and dependencies of the submission's job %d", job.Job-largeID+1)); err != nil {
			return err
		}
	}
	return nil
}

// checkSetups checks that each of the setups, whose encoding has this size, can be sent to an agent.
func (t *term) checkSetups(setups *plan.Setups, size int) error {
	limit := t.room() - eventRoom
	if size < limit {
		return nil
	}
	for index := 0; ; index++ {
		setup := setups.Get(index)
		if setup.Error != nil {
			return nil
		}
		if body, err := events.Marshal(&setup); err != nil {
			return err
		} else if len(body) > limit {
			return tooLarge("a job's script and environment", len(body), limit)
		}
	}
}
