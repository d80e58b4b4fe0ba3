package sim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
	"github.com/muster/muster/scheduler"
)

// oneLongJob runs on the machine theOne from 30s.
const oneLongJob = `
config: {instance_types: [{name: S, cpus: 2}], timeouts: {silent: 30m, boot: 30m}}
jobs: [{name: a, runtime: 20m}]
`

var theOne = cloud.Machine{Instance: "i-1", ProviderID: "sim-1"}

// listAt hands the dispatcher a listing that took lag to arrive.
func listAt(t *testing.T, w *world, at, lag events.Duration, machines ...cloud.Machine) {
	t.Helper()
	advance(t, w, at)
	w.leaders[0].post(func(s *scheduler.Scheduler) { s.Listed(w.now.Add(-lag), machines) })
	advance(t, w, at)
}

func checkStops(t *testing.T, w *world, want ...string) {
	t.Helper()
	var got []string
	for _, e := range all[*events.InstanceStopping](w.log) {
		got = append(got, fmt.Sprint(e.Instance, " ", e.Cause, " at ", e.Time.Sub(epoch)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the instances stopped are %q, want %q", got, want)
	}
}

func TestAnInstanceThatLeavesTheListingsIsLostAndItsJobRetried(t *testing.T) {
	w := inspected(t, oneLongJob+"timeline: [{at: 90s, silence_instance_of: a}]")
	listAt(t, w, events.Minute, 0, theOne)
	listAt(t, w, 2*events.Minute, 0)
	checkStops(t, w, "i-1 instance_lost at 2m")
	ends := all[*events.JobEnded](advance(t, w, 0).Log)
	if len(ends) != 1 || ends[0].State != events.Succeeded || ends[0].Attempt != 2 {
		t.Errorf("the job does not succeed at its second attempt:\n%s", tail(w.log))
	}
}

func TestAListingOlderThanAnInstancesLastReportDoesNotLoseIt(t *testing.T) {
	w := inspected(t, oneLongJob)
	listAt(t, w, events.Minute, 0, theOne)
	listAt(t, w, 2*events.Minute, 45*events.Second)
	checkStops(t, w)
}

func TestAnInstanceThatWasNeverListedIsKeptWhileItReports(t *testing.T) {
	w := inspected(t, oneLongJob+"timeline: [{at: 10m, silence_instance_of: a}]")
	// It last reports at 9m50s, and no listing begins at the instant of a report.
	for at := 5 * events.Second; at < 16*events.Minute; at += events.Minute {
		listAt(t, w, at, 0)
	}
	checkStops(t, w, "i-1 instance_lost at 15m5s")
}

func TestABootingInstanceGetsFiveMinutesToAppearInAListing(t *testing.T) {
	w := inspected(t, oneLongJob+"timeline: [{boot_fails: [S]}]")
	for at := events.Minute; at <= 6*events.Minute; at += events.Minute {
		listAt(t, w, at, 0)
	}
	checkStops(t, w, "i-1 boot_failed at 6m")
}

func TestAStrayWithOurTagIsDestroyedAndRecordedOnce(t *testing.T) {
	for name, tag := range map[string]events.InstanceID{"of an unknown instance": "i-99", "that doubles an instance": "i-1"} {
		t.Run(name, func(t *testing.T) {
			w := inspected(t, oneLongJob)
			advance(t, w, events.Minute)
			stray := cloud.Machine{Instance: tag, ProviderID: "stray"}
			w.cloud.machines = append(w.cloud.machines, &machine{Machine: stray, cluster: cluster})
			// The later listings lag behind its destruction.
			for at := 2 * events.Minute; at < 5*events.Minute; at += events.Minute {
				listAt(t, w, at, 0, theOne, stray)
			}
			if left, _ := w.cloud.List(t.Context(), cluster); !slices.Equal(left, []cloud.Machine{theOne}) {
				t.Errorf("the cloud has %v", left)
			}
			if found := all[*events.ClusterStray](w.log); len(found) != 1 || found[0].ProviderID != "stray" || found[0].Tagged != tag {
				t.Errorf("the stray is not recorded once:\n%s", tail(w.log))
			}
			checkEachRanOnce(t, advance(t, w, 0), 1)
		})
	}
}

func TestAnInstanceThatLingersInTheListingsIsNoStray(t *testing.T) {
	w := inspected(t, oneType+"jobs: [{}, {at: 1h}]")
	listAt(t, w, 3*events.Minute, 0, theOne)
	checkStops(t, w, "i-1 idle at 2m30s")
	if len(all[*events.ClusterStray](w.log)) > 0 {
		t.Errorf("it is taken for a stray:\n%s", tail(w.log))
	}
}
