package sim

import (
	"slices"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// oneInstance is ready at 1s, with two CPUs.
const oneInstance = `
config: {instance_types: [{name: S, cpus: 2}], max_instances: 1}
cloud: {boot_time: 1s}
`

func assignedAhead(log []events.Event) []*events.JobAssigned {
	return slices.DeleteFunc(all[*events.JobAssigned](log), func(e *events.JobAssigned) bool { return e.Slot == 0 })
}

func recalled(log []events.Event) []*events.JobUnlocked {
	return slices.DeleteFunc(all[*events.JobUnlocked](log), func(e *events.JobUnlocked) bool { return e.Cause != events.CauseRecalled })
}

// checkEachRanOnce checks that being assigned ahead and recalled cost no job a run, a retry or a back-off.
func checkEachRanOnce(t *testing.T, r *Result, jobs int) {
	t.Helper()
	if counts, starts := summaryOf(t, r).Counts, len(all[*events.JobStarted](r.Log)); counts != (events.Counts{Succeeded: jobs}) || starts != jobs {
		t.Errorf("%+v after %d starts, want %d of each", counts, starts, jobs)
	}
	for _, e := range all[*events.JobUnlocked](r.Log) {
		if e.Until != 0 {
			t.Errorf("job %d backs off for %s", e.Job, e.Cause)
		}
	}
}

func startOf(t *testing.T, log []events.Event, job events.JobID) events.Duration {
	t.Helper()
	for _, e := range all[*events.JobStarted](log) {
		if e.Job == job {
			return e.Time.Sub(epoch)
		}
	}
	t.Fatalf("job %d never starts", job)
	return 0
}

func TestShortJobsAreAssignedAheadAndStartInOrder(t *testing.T) {
	r := play(t, oneInstance+"jobs: [{count: 100, cpus: 2, runtime: 10ms}]")
	checkEachRanOnce(t, r, 100)
	// The 32nd end earns it. Job 33 takes the free slot, and the rest line up.
	if ahead := assignedAhead(r.Log); len(ahead) != 67 || ahead[0].Job != 34 {
		t.Errorf("%d jobs are assigned ahead, want 34 to 100", len(ahead))
	}
	for n, e := range all[*events.JobStarted](r.Log) {
		if at := e.Time.Sub(epoch); e.Job != events.JobID(n+1) || at != events.Second+events.Duration(n)*10*events.Millisecond {
			t.Fatalf("start %d is job %d, at %s", n+1, e.Job, at)
		}
	}
}

func TestSomeJobsAreNeverAssignedAhead(t *testing.T) {
	for _, keys := range []string{"runtime: 51ms", "runtime: 10ms, at_most_once: true", "runtime: 10ms, supervisor: true"} {
		r := play(t, oneInstance+"jobs: [{count: 60, cpus: 2, "+keys+"}]")
		checkEachRanOnce(t, r, 60)
		if ahead := assignedAhead(r.Log); len(ahead) > 0 {
			t.Errorf("with %s, %d jobs are assigned ahead", keys, len(ahead))
		}
	}
}

func TestJobsBehindOneThatTakesLongAreHandedBackAndRunElsewhere(t *testing.T) {
	r := play(t, oneInstance+"jobs: [{count: 60, runtime: 10ms}, {runtime: 1h}, {count: 40, runtime: 10ms}]")
	checkEachRanOnce(t, r, 101)
	back, due := recalled(r.Log), startOf(t, r.Log, 61)+wire.Patience
	if len(back) == 0 {
		t.Fatal("no job is handed back")
	}
	for _, e := range back {
		if at, start := e.Time.Sub(epoch), startOf(t, r.Log, e.Job); at != due || start > due+events.Second {
			t.Errorf("job %d is handed back at %s and starts at %s; want both at about %s", e.Job, at, start, due)
		}
	}
}

func TestAnUrgentJobOvertakesThoseAssignedAhead(t *testing.T) {
	for name, urgent := range map[string]string{"of their class": "cpus: 2", "of another": "cpus: 1"} {
		t.Run(name, func(t *testing.T) {
			r := play(t, oneInstance+"jobs: [{count: 100, cpus: 2, runtime: 10ms}, {at: 1605ms, priority: 900, runtime: 10ms, "+urgent+"}]")
			checkEachRanOnce(t, r, 101)
			if at := startOf(t, r.Log, 101); at != 1610*events.Millisecond || len(recalled(r.Log)) == 0 {
				t.Errorf("it starts at %s after %d recalls, want it to follow the job that ran when it came", at, len(recalled(r.Log)))
			}
		})
	}
}

func TestAJobOfTheSamePriorityRecallsNothing(t *testing.T) {
	r := play(t, oneInstance+"jobs: [{count: 100, cpus: 2, runtime: 10ms}, {at: 1605ms, runtime: 10ms}]")
	if at := startOf(t, r.Log, 101); at != 2*events.Second || len(recalled(r.Log)) > 0 {
		t.Errorf("it starts at %s after %d recalls, want it last and none", at, len(recalled(r.Log)))
	}
}

func TestJobsAssignedAheadAreRecalledWhenFewerShouldRun(t *testing.T) {
	const at = 1305 * events.Millisecond
	for _, step := range []string{"overload: true", "config: {max_jobs: 1}", "instance: i-1, mode: drain"} {
		t.Run(step, func(t *testing.T) {
			w := inspected(t, oneInstance+"jobs: [{count: 100, runtime: 10ms}]\ntimeline: [{at: 1305ms, "+step+"}]")
			advance(t, w, at-events.Millisecond)
			_, _, before := w.leaders[0].state.Load()
			advance(t, w, at)
			if _, _, after := w.leaders[0].state.Load(); before == 0 || after > 0 || len(recalled(w.log)) != before {
				t.Errorf("%d jobs were ahead, %d are recalled and %d are left", before, len(recalled(w.log)), after)
			}
			checkEachRanOnce(t, advance(t, w, 0), 100)
		})
	}
}
