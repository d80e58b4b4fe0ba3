package agent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/cloud/agent/internal/records"
	"github.com/muster/muster/cloud/agent/internal/spool"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// maxMessage bounds, in characters, the message that comes with an end.
const maxMessage = 500

// attempt is one that the agent holds. The agent's mu guards all but its order.
type attempt struct {
	records.Attempt
	// order is all but empty for an attempt that an earlier agent took.
	order wire.Start
	gpus  []string
	// stopped is why it was asked to stop, and interrupt passes that on to
	// whatever it is doing.
	stopped   events.Cause
	interrupt func(events.Cause)

	// What there is to tell the dispatcher.
	started, overtime, ended bool
	output                   spool.Sizes
	// What the dispatcher has acknowledged.
	told progress
}

// progress is how much of an attempt a report, and those before it, told.
type progress struct {
	started, overtime, ended bool
	output                   spool.Sizes
}

// find returns nil for a ticket that is not held. The caller holds mu.
func (a *agent) find(ticket wire.Ticket) *attempt {
	i, found := slices.BinarySearchFunc(a.held, ticket, func(t *attempt, ticket wire.Ticket) int { return cmp.Compare(t.Ticket, ticket) })
	if !found {
		return nil
	}
	return a.held[i]
}

// begin records that t is about to run, in a container if that is given, and
// lends it its GPUs. If it returns false t has ended and must not run.
func (a *agent) begin(t *attempt, inContainer bool) (limits records.Container, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.ended {
		return limits, false
	}
	if t.order.GPUs > len(a.freeGPUs) {
		a.end(t, machineFault(fmt.Errorf("it needs %d GPUs and the agent has %d free", t.order.GPUs, len(a.freeGPUs))))
		return limits, false
	}
	t.Begun, t.interrupt = true, nil
	t.gpus, a.freeGPUs = slices.Clone(a.freeGPUs[:t.order.GPUs]), a.freeGPUs[t.order.GPUs:]
	limits = records.Container{Slot: t.order.Slot, Memory: t.order.Memory, GPUs: t.gpus,
		TimeLimit: t.order.TimeLimit, KillAfter: a.killAfter, OutputLimit: a.outputLimit}
	if inContainer {
		t.Container = new(limits)
	}
	if err := a.records.Put(t.Attempt); err != nil {
		a.end(t, machineFault(fmt.Errorf("writing the agent's records: %w", err)))
		return limits, false
	}
	return limits, true
}

// onStop has interrupt called, with mu held, when t is asked to stop, or at once if it was.
func (a *agent) onStop(t *attempt, interrupt func(events.Cause)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.interrupt = interrupt; t.stopped != "" {
		interrupt(t.stopped)
	}
}

// stop drops an attempt that has not begun, and begins to end one that has. The caller holds mu.
func (a *agent) stop(t *attempt, cause events.Cause) {
	if t.ended || t.stopped != "" || (t.Begun && cause == events.CauseRecalled) {
		return
	}
	t.stopped = cause
	if t.interrupt != nil {
		t.interrupt(cause)
	}
	if !t.Begun {
		a.end(t, &records.End{Cause: cause})
	}
}

// finish is end for a caller that does not hold mu.
func (a *agent) finish(t *attempt, end *records.End) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end(t, end)
}

// end says that nothing of t is left, unless that was said before. The caller holds mu.
func (a *agent) end(t *attempt, end *records.End) {
	if t.ended {
		return
	}
	if end.Cause == events.CauseAgentRestarted && end.Message == "" {
		end.Message = restartedMessage
	}
	t.End, t.Container, t.interrupt = end, nil, nil
	t.ended, t.started = true, t.started || end.Started
	a.freeGPUs, t.gpus = append(a.freeGPUs, t.gpus...), nil
	a.record(t)
	if end.Cause == events.CauseStartError {
		a.log.Warn("could not start an attempt", "job", t.Job, "attempt", t.Attempt.Attempt, "error", end.Message)
	}
	if end.Cause == events.CauseExit && end.ExitCode != nil && *end.ExitCode == 0 {
		a.gather(t)
	} else {
		a.nudge()
	}
}

// record writes down a step that cannot be taken back. If that fails the step
// is still reported, and only the agent's death can lose it. The caller holds mu.
func (a *agent) record(t *attempt) {
	if err := a.records.Put(t.Attempt); err != nil {
		a.log.Warn("could not write the agent's records", "job", t.Job, "error", err)
	}
}

func machineFault(err error) *records.End {
	return &records.End{Cause: events.CauseStartError, Message: err.Error()}
}

// refuse ends an attempt that cannot run through its own fault, and says why on its stderr too.
func (a *agent) refuse(t *attempt, err error) {
	stderr := a.folder.output().Writer(t.Ticket, spool.Stderr, 0, 0)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !t.ended {
		fmt.Fprintf(stderr, "muster: %v\n", err)
		_ = stderr.Close() // The message is in the end as well.
		t.output[spool.Stderr] = stderr.Size()
		a.end(t, &records.End{Cause: events.CauseCannotRun, Message: err.Error()})
	}
}
