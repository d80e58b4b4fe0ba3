package sim

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

const oneType = "config: {instance_types: [{name: S, cpus: 2, memory: 8G, price: 0.60}]}\n"

func TestAnInvalidScenarioNamesTheLineAndTheKey(t *testing.T) {
	// Each puts its entry on line 4.
	job := func(entry string) string { return oneType + "jobs:\n  - {name: a}\n  - " + entry }
	event := func(entry string) string { return oneType + "jobs: [{name: a, at: 1m}]\ntimeline:\n  - " + entry }
	for _, c := range []struct{ text, line, says string }{
		{"jobs: [{name: a}]", "1", "config.instance_types: a scenario needs"},
		{"config: {driver: ec2, ec2: {region: r, image_id: i}, instance_types: [{name: S}]}", "1", `type "S" needs cpus`},
		{"config:\n  instance_types: [{name: S, cpus: 1}]\n  price_factor: 0.5", "3", "price_factor"},
		{oneType + "clod: {}", "2", `"clod"`},
		{oneType + "cloud: {quota: -1}", "2", "cloud.quota"},
		{oneType + "cloud: {boot_time: soon}", "2", "boot_time"},
		{job("{runtme: 1m}"), "4", `"runtme"`},
		{job("{runtime: -1m}"), "4", "runtime"},
		{job("{at: -1m}"), "4", "at: "},
		{job("{memory: 12}"), "4", "memory"},
		{job("{priority: -1}"), "4", "priority"},
		{job("{count: 0}"), "4", "count: "},
		{job("{every: 1m}"), "4", "every: needs a count"},
		{job("{count: 1000, every: 365d}"), "4", "every: the last job"},
		{job("{array: 5-x}"), "4", "array"},
		{job("{count: 1000, array: 1-1000}"), "4", "jobs: a scenario has at most"},
		{job("{supervisor: true, count: 1000, children: [{array: 1-1000}]}"), "4", "jobs: a scenario has at most"},
		{job("{exit_codes: [0, 256]}"), "4", "exit_codes: 256"},
		{job("{after: [b]}"), "4", "after"},
		{job("{children: [{name: c}]}"), "4", "children: only a job with supervisor"},
		{job("supervisor: true\n    children:\n      - {at: 1m}"), "6", "children: they are submitted"},
		{event("{at: 2m}"), "4", "timeline: this entry says nothing"},
		{event("{at: 2m, priority: 1}"), "4", "update: missing"},
		{event("{at: 2m, update: a}"), "4", "update: say what changes"},
		{event("{at: 2m, update: a, priority: -1}"), "4", "priority: "},
		{event("{at: 2m, cancel: b}"), "4", `cancel: no job is named "b"`},
		{event("{at: 1m, cancel: a}"), "4", `cancel: job "a" is submitted at 1m`},
		{event("{at: 2m, for: 1m}"), "4", "for: goes with"},
		{event("{at: 2m, down: 1m}"), "4", "down: goes with"},
		{event("{at: 2m, instance: i-1}"), "4", "instance: give both"},
		{event("{at: 2m, instance: i-1, mode: pause}"), "4", "mode: "},
		{event("{at: 2m, no_capacity: [XL]}"), "4", `no_capacity: no instance type is named "XL"; there are: S`},
		{event("{at: 2m, quota: -1}"), "4", "quota: "},
		{event("{at: 2m, group_quotas: {gpu: -1}}"), "4", "group_quotas: "},
		{event("{at: 2m, join: {name: lab}}"), "4", "join: a host needs cpus"},
		{event("{at: 2m, join: {name: i-1, cpus: 1}}"), "4", "join.name: "},
		{event("{at: 2m, leave: lab}"), "4", "leave: no host"},
		{event("{at: 2m, config: {max_instances: -1}}"), "4", "max_instances"},
	} {
		_, err := scenarioOf(t, c.text)
		invalid, ok := errors.AsType[*events.Error](err)
		if !ok || invalid.Code != events.CodeInvalid || !strings.Contains(err.Error(), "scenario.yaml:"+c.line+": ") || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want line %s and %q, for:\n%s", err, c.line, c.says, c.text)
		}
	}
}

func TestTheSameScenarioGivesTheSameLog(t *testing.T) {
	for seed := range uint64(10) {
		text := randomScenario(rand.New(rand.NewPCG(seed, 0)))
		first, errFirst := scenarioOf(t, text)
		second, errSecond := scenarioOf(t, text)
		if err := errors.Join(errFirst, errSecond); err != nil {
			t.Fatal(err)
		}
		want := encodedRun(t, first)
		if !slices.EqualFunc(encodedRun(t, first), want, bytes.Equal) || !slices.EqualFunc(encodedRun(t, second), want, bytes.Equal) {
			t.Errorf("the logs differ for:\n%s", text)
		}
	}
}

func encodedRun(t *testing.T, s *Scenario) (log [][]byte) {
	t.Helper()
	result, err := s.Run(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range result.Log {
		payload, err := events.Encode(e)
		if err != nil {
			t.Fatal(err)
		}
		log = append(log, payload)
	}
	return log
}

func TestARunEndsWhenWhatIsLeftIsStuck(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want events.Counts
	}{
		"nothing fits":             {"jobs: [{cpus: 64}, {}]", events.Counts{Queued: 1, Succeeded: 1}},
		"the cloud always refuses": {"jobs: [{}]\ntimeline: [{no_capacity: [S]}]", events.Counts{Locked: 1}},
		"a long job is not stuck":  {"jobs: [{runtime: 3h}]", events.Counts{Succeeded: 1}},
		"nor is a long wait_limit": {"jobs: [{wait_limit: 3h}]\ntimeline: [{no_capacity: [S]}]", events.Counts{Failed: 1}},
		"nor is a late step":       {"jobs: [{}]\ntimeline: [{no_capacity: [S]}, {at: 3h, no_capacity: []}]", events.Counts{Succeeded: 1}},
	} {
		if got := summaryOf(t, play(t, oneType+c.text)).Counts; got != c.want {
			t.Errorf("%s: it ends with %+v, want %+v", name, got, c.want)
		}
	}
}
