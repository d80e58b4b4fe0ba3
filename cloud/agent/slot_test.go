package agent

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/cloud/internal/double"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func inSlot(slot wire.Ticket, job double.Attempt) double.Attempt {
	job.Slot, job.Start.Setup = slot, wire.SetupKey{Submission: 1}
	return job
}

func TestASlotsAttemptsRunInOrderWithOneSetup(t *testing.T) {
	r := running(t)
	job := inSlot(1, r.sh("mkdir busy && echo $MUSTER_JOB_ID >> ran && rmdir busy"))
	r.Assign(slices.Repeat([]double.Attempt{job}, 30)...)
	want := ""
	for ticket := wire.Ticket(1); ticket <= 30; ticket++ {
		// On a slow machine one may take so long that the rest are handed back.
		if a := r.Ended(ticket); ticket == 1 || a.End.Cause != events.CauseRecalled {
			ends(t, a, "exit 0", "")
			want += fmt.Sprintln(a.Job)
		}
	}
	equal(t, "order", r.read("ran"), want)
	r.With(func(s *double.State) { equal(t, "setups fetched", s.Setups, 1) })
}

func TestAttemptsBehindALongOneAreHandedBack(t *testing.T) {
	r := running(t)
	behind := inSlot(1, r.sh("echo ran >> ran"))
	long := r.Assign(inSlot(1, r.sh("echo; "+until("go"))), behind)
	r.Printed(long)
	for _, ticket := range []wire.Ticket{long + 1, r.Assign(behind)} {
		a := r.Ended(ticket)
		ends(t, a, "recalled", "")
		equal(t, "phases", a.Phases, []wire.Phase{wire.Ended})
	}
	// A recall does not touch an attempt that has begun.
	r.Stop(long, events.CauseRecalled)
	r.run(r.command("true"))
	r.write("go", "", 0o644)
	ends(t, r.Ended(long), "exit 0", "\n")
	equal(t, "what ran", r.read("ran"), "")
}

func TestAStopThatComesWithTheStartWins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ticket := r.Assign(r.sh("echo ran >> ran"))
	r.Stop(ticket, events.CauseCancelled)
	r.start()
	ends(t, r.Ended(ticket), "cancelled", "")
	equal(t, "what ran", r.read("ran"), "")
}

func TestAnAttemptWaitsForItsSetupUntilItIsStopped(t *testing.T) {
	r := running(t)
	job := r.command("true")
	job.Setup.Error = &events.Error{Code: events.CodeUnavailable}
	ticket := r.Assign(job)
	r.Await("the agent asks again", func(s *double.State) bool { return s.Setups > 2 })
	r.Stop(ticket, events.CauseCancelled)
	ends(t, r.Ended(ticket), "cancelled", "")

	job.Setup.Error = &events.Error{Code: events.CodeInternal, Message: "the store is damaged"}
	a := r.run(job)
	ends(t, a, "start_error", "")
	contains(t, a.End.Message, "the store is damaged")
}

// BenchmarkTrue is the time per job on two slots that are kept supplied.
func BenchmarkTrue(b *testing.B) {
	r := newRig(b)
	r.start()
	r.Ended(r.Assign(inSlot(1, r.command("/usr/bin/true")), inSlot(2, r.command("/usr/bin/true"))) + 1)
	b.ResetTimer()
	const batch = 64
	for n := 0; n < b.N; n += batch {
		var jobs []double.Attempt
		for i := range min(batch, b.N-n) {
			jobs = append(jobs, inSlot(wire.Ticket(1+i%2), r.command("/usr/bin/true")))
		}
		r.Assign(jobs...)
		r.Await("there is room", func(s *double.State) bool { return len(s.Endings) >= 2+n-batch })
	}
	r.Await("all have ended", func(s *double.State) bool { return len(s.Endings) == 2+b.N })
}

// BenchmarkOneJob is the time from a poke to the report of a job's end.
func BenchmarkOneJob(b *testing.B) {
	r := newRig(b)
	r.start()
	r.run(r.command("/usr/bin/true"))
	for b.Loop() {
		r.run(r.command("/usr/bin/true"))
	}
}
