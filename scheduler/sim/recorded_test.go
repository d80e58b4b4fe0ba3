package sim

import (
	"os"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scheduler"
)

// rerun returns the summaries of a log and of its workload under a configuration.
func rerun(t *testing.T, log []events.Event, config *events.Config) (recorded, simulated *Summary) {
	t.Helper()
	s, recorded, err := Recorded(reading(log), config)
	if err != nil {
		t.Fatal(err)
	}
	return recorded, summaryOf(t, advance(t, s.newWorld(newInspector(t, 25)), 0))
}

// These scenarios have none of what a rerun leaves out, such as refusals and lost instances.
func TestARerunUnderTheRecordedConfigurationGivesTheRecordedFigures(t *testing.T) {
	for _, name := range []string{
		"01-order", "02-eligible-types", "03-hosts-first", "03-too-dear", "06-hosts-behind-a-stop", "06-max-instances", "08-max-parallel",
		"09-supervisors", "09-nested-supervisors", "10-priority-zero", "11-wait-limit", "instance-type-removed",
		"job-cancel", "job-time-limit", "queue-backoff", "queue-dependencies",
	} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("testdata/rules/" + name + ".yaml")
			if err != nil {
				t.Fatal(err)
			}
			recorded, simulated := rerun(t, play(t, string(text)).Log, nil)
			if diff := gocmp.Diff(recorded, simulated, closely); diff != "" {
				t.Errorf("the summaries differ (-recorded +simulated):\n%s", diff)
			}
		})
	}
}

func TestARerunKeepsToTheConfigurationThatItIsGiven(t *testing.T) {
	log := play(t, onPaper+"timeline: [{at: 10s, config: {max_jobs: 1}}]").Log
	// With no types, the local driver has the recorded ones and as many of them.
	config := events.DefaultConfig()
	if _, got := rerun(t, log, &config); got.Peak != 2 || got.Took != 16*events.Minute {
		t.Errorf("with the default configuration, %d instances take %s", got.Peak, got.Took)
	}
	config.InstanceTypes = []events.InstanceType{{Name: "S", Machine: events.Machine{Price: 1.20}}}
	// Three instances boot for 1m, run for 10m, 12m and 5m, and idle for 1m, at 0.02 a minute.
	if _, got := rerun(t, log, &config); got.Peak != 3 || got.Took != 13*events.Minute || !gocmp.Equal(got.Cost.Total, 0.66, closely) {
		t.Errorf("without max_instances, %d instances take %s and cost %v", got.Peak, got.Took, got.Cost.Total)
	}
}

func TestARerunMeetsNoRefusalAndLosesNoInstance(t *testing.T) {
	recorded, got := rerun(t, play(t, oneType+`
cloud: {quota: 1}
jobs: [{name: j, count: 2, cpus: 2, runtime: 10m}]
timeline: [{at: 5m, lose_instance_of: j-1}]`).Log, nil)
	if want := 10*events.Minute + defaultBootTime; got.Took != want || got.Peak != 2 || recorded.Peak != 1 {
		t.Errorf("%d instances at once take %s, and %d were recorded; want 2, %s and 1", got.Peak, got.Took, recorded.Peak, want)
	}
}

func TestJobsThatNeverFinishedAreRerunForTheMedianTimeOrAsLongAsTheyRan(t *testing.T) {
	const finished = "{runtime: 1m}, {runtime: 2m}, {runtime: 9m}"
	for name, c := range map[string]struct {
		last string
		runs events.Duration
	}{
		"it had just begun":   {"{at: 59m, runtime: 5h}", 2 * events.Minute},
		"it had run for long": {"{at: 20m, runtime: 5h}", 39*events.Minute + 31*events.Second},
	} {
		t.Run(name, func(t *testing.T) {
			// The reload is the log's last event.
			w := inspected(t, oneType+"timeline: [{at: 1h, config: {max_jobs: 9}}]\njobs: ["+finished+", "+c.last+"]")
			s, _, err := Recorded(reading(advance(t, w, events.Hour).Log), nil)
			if err != nil {
				t.Fatal(err)
			}
			ends := all[*events.JobEnded](advance(t, s.newWorld(calm{}), 0).Log)
			if last := ends[len(ends)-1]; last.Job != 4 || last.State != events.Succeeded || last.Runtime != c.runs {
				t.Errorf("job %d %s after %s, want job 4 to succeed after %s", last.Job, last.State, last.Runtime, c.runs)
			}
		})
	}
}

func TestARerunShutsTheFleetDownWhereTheLogDid(t *testing.T) {
	// The first job ends at 1m30s. The second has a new dispatcher, which waits out the idle time.
	w := inspected(t, oneType+"jobs: [{cpus: 2}, {cpus: 2, at: 1h}]\ntimeline: [{at: 30m, restart: true}]")
	advance(t, w, 100*events.Second)
	w.leaders[0].post(func(s *scheduler.Scheduler) { s.Shutdown(user) })
	recorded, simulated := rerun(t, advance(t, w, 0).Log, nil)
	if diff := gocmp.Diff(recorded, simulated, closely); diff != "" || !gocmp.Equal(simulated.Cost.Idle.InstanceHours, 70.0/3600, closely) {
		t.Errorf("instances idle for %v hours, want 70s (-recorded +simulated):\n%s", simulated.Cost.Idle.InstanceHours, diff)
	}
}

func TestAHostInARerunTakesNoJobOnceItHadBegunToLeave(t *testing.T) {
	_, got := rerun(t, play(t, `
config: {driver: none}
jobs: [{}, {at: 20s}]
timeline: [{join: {name: lab, cpus: 2}}, {at: 10s, leave: lab}, {at: 5m, join: {name: lab, cpus: 2}}]`).Log, nil)
	if got.Took != 6*events.Minute {
		t.Errorf("it takes %s, want the second job to wait for the host's return at 5m", got.Took)
	}
}
