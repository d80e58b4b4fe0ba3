package cost_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector/cost"
	"github.com/muster/muster/projector/internal/logtest"
)

const hour = events.Hour

// day has an instance at 4 an hour that boots for an hour, runs half-full for
// one, full for one and empty for one; and one at 1 an hour that never boots.
func day() *logtest.Log {
	var l logtest.Log
	hungry := logtest.Job(1, "a", "b")
	hungry.Memory, hungry.By, hungry.Name = 4*events.GiB, "bo", "hungry"
	l.Submit(logtest.Job(2, "a"))
	l.Submit(hungry)
	l.Create("i-1", "big", events.Machine{Resources: events.Resources{CPUs: 4 * events.CPU, Memory: 8 * events.GiB}, Price: 4})
	l.Create("i-2", "dud", events.Machine{Price: 1})
	l.At(hour).Ready("i-1")
	l.Run(1, "i-1")
	l.At(2*hour).Run(2, "i-1")
	l.Gone("i-2")
	l.At(3*hour).Exit(1, 0)
	l.Exit(2, 1)
	l.At(4 * hour).Gone("i-1")
	return &l
}

func report(t *testing.T, log []events.Event, q cost.Query, now events.Time) cost.Report {
	t.Helper()
	ledger := cost.NewLedger(q)
	for _, e := range log {
		if err := ledger.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return ledger.Report(now)
}

func check(t *testing.T, r cost.Report, want map[string]float64) {
	t.Helper()
	got := map[string]float64{"jobs": r.Jobs.Cost, "idle": r.Idle.Cost, "boot": r.Boot.Cost, "total": r.Total}
	for _, row := range r.Rows {
		got["row "+row.Key] = row.Total
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("by %s (-want +got):\n%s", r.By, diff)
	}
}

func TestEveryGroupingAddsUpToTheFleetsTotal(t *testing.T) {
	for by, want := range map[cost.Grouping]map[string]float64{
		cost.ByJob:          {"row 1": 4, "row 2": 2},
		cost.ByTag:          {"row a": 5, "row b": 1},
		cost.BySubmitter:    {"row ada": 4, "row bo": 2},
		cost.ByInstanceType: {"row big": 16, "row dud": 2},
	} {
		want["jobs"], want["idle"], want["boot"], want["total"] = 6, 6, 6, 18
		check(t, report(t, day().Events, cost.Query{By: by}, 0), want)
	}
}

func TestAPeriodCutsThroughAttemptsAndInstances(t *testing.T) {
	q := cost.Query{By: cost.ByJob, Since: logtest.Start.Add(hour + hour/2), Until: logtest.Start.Add(2*hour + hour/2)}
	check(t, report(t, day().Events, q, 0), map[string]float64{"row 1": 2, "row 2": 1, "jobs": 3, "idle": 1, "boot": 0.5, "total": 4.5})
}

func TestAnInstanceThatStillRunsIsChargedUpToNow(t *testing.T) {
	log := day().Events
	r := report(t, log[:len(log)-1], cost.Query{By: cost.BySubmitter}, logtest.Start.Add(10*hour))
	check(t, r, map[string]float64{"row ada": 4, "row bo": 2, "jobs": 6, "idle": 30, "boot": 6, "total": 42})
}

func TestJobsThatClaimMoreThanTheWholeShareIt(t *testing.T) {
	var l logtest.Log
	wide, deep := logtest.Job(3), logtest.Job(1)
	deep.Memory = 6 * events.GiB
	l.Submit(wide, deep)
	l.Create("i-1", "big", events.Machine{Resources: events.Resources{CPUs: 4 * events.CPU, Memory: 8 * events.GiB}, Price: 4})
	l.Ready("i-1")
	l.Run(1, "i-1")
	l.Run(2, "i-1")
	r := report(t, l.Events, cost.Query{By: cost.ByJob}, logtest.Start.Add(hour))
	check(t, r, map[string]float64{"row 1": 2, "row 2": 2, "jobs": 4, "idle": 0, "boot": 0, "total": 4})
}
