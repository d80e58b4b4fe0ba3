package input

import (
	"testing"

	"github.com/muster/muster/events"
)

func TestAnEmptyConfigurationIsTheDefault(t *testing.T) {
	inFolder(t)
	for _, path := range list("", write(t, "a.yaml", ""), write(t, "b.yaml", "# nothing\ntimeouts:\njob_defaults: {}\n"), write(t, "c.json", "{}")) {
		got, err := ReadConfig(path)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, got, events.DefaultConfig())
	}
}

func TestAConfigurationIsLaidOverTheDefault(t *testing.T) {
	inFolder(t)
	got, err := ReadConfig(write(t, "a.yaml", "\uFEFFx-size: &size {cpus: 2, memory: 8G}\r\ndriver: EC2\r\n"+`
instance_types:
  - {<<: *size, name: 1.10, price: 0.10, spot: yes, labels: {gen: 07}}
  - {name: m7g.large}
reserve_memory: 0
timeouts: {idle: 0}
history: {hot_events: 1_000}
job_defaults: {dir: scratch, retries: 2}
ec2: {subnets: subnet-1}
`))
	if err != nil {
		t.Fatal(err)
	}
	want := events.DefaultConfig()
	want.Driver, want.ReserveMemory, want.Timeouts.Idle, want.History.HotEvents = events.DriverEC2, new(events.Bytes(0)), 0, 1000
	want.JobDefaults, want.EC2.Subnets = spec{Dir: events.Scratch, Retries: new(2)}, list("subnet-1")
	want.InstanceTypes = []events.InstanceType{{Name: "1.10", Machine: events.Machine{
		Resources: events.Resources{CPUs: 2 * events.CPU, Memory: 8 * events.GiB}, Price: 0.1, Spot: true, Labels: map[string]string{"gen": "07"},
	}}, {Name: "m7g.large"}}
	equal(t, got, want)
	// Moving a key in the file must not look like a new configuration.
	equal(t, got.JobDefaults.Line, 0)
}

func TestConfigurationErrorsNameTheLineAndTheKey(t *testing.T) {
	inFolder(t)
	const small = "instance_types:\n- {name: a, cpus: 1, memory: 1G}\n"
	for text, want := range map[string]string{
		"max_instance: 4":                           `c.yaml:1: unknown key "max_instance"; did you mean "max_instances"?`,
		"timeouts:\n  idel: 1m":                     `c.yaml:2: timeouts: unknown key "idel"; did you mean "idle"?`,
		"timeouts: 1m":                              `c.yaml:1: timeouts: expected keys and values`,
		"timeouts:\n  idle: 1m\n  boot: 0":          `c.yaml:3: timeouts.boot: must be more than 0`,
		"\ndriver: gce":                             `c.yaml:2: driver: "gce" is not one of`,
		"driver: ec2":                               `c.yaml:1: instance_types: the ec2 driver needs at least one`,
		"max_jobs: -1":                              `c.yaml:1: max_jobs: -1 is not between`,
		"max_creates: 0":                            `c.yaml:1: max_creates: 0 is not between 1`,
		"replicas: 7":                               `c.yaml:1: replicas: 7 is not between 1 and 5`,
		"price_factor: 0.5":                         `c.yaml:1: price_factor: 0.5 is less than 1`,
		"price_factor: .nan":                        `c.yaml:1: price_factor: ".nan" is not a number`,
		"supervisor_fraction: 50":                   `c.yaml:1: supervisor_fraction: 50 is not between 0 and 1`,
		"history: {hot_events: -1}":                 `c.yaml:1: history.hot_events: "-1" is out of range`,
		"advertise: head:4222":                      `c.yaml:1: advertise: "head:4222" is not a URL`,
		"agent: {allow_mounts: [data]}":             `c.yaml:1: agent.allow_mounts: "data" is not an absolute path`,
		"job_defaults:\n  priority: -1":             `c.yaml:2: job_defaults.priority: -1 is not between`,
		"job_defaults:\n  key: k":                   `c.yaml:2: job_defaults.key: belongs to one submission`,
		small + "- {name: a, cpus: 2}":              `c.yaml:3: instance_types.name: two types are named "a"`,
		small + "- {cpus: 2}":                       `c.yaml:3: instance_types.name: missing`,
		small + "- {name: b}":                       `c.yaml:3: instance_types.cpus: type "b" needs`,
		small + "- {name: b, cpus: 1, memory: 8}":   `c.yaml:3: instance_types.memory: 8 needs a unit`,
		small + "- name: b\n  cpus: 1\n  price: -1": `c.yaml:5: instance_types.price: -1 is not a price`,
		small + "- {name: b, price: '0,10'}":        `c.yaml:3: instance_types.price: "0,10" is not a number`,
		small + "reserve_memory: 1G":                `c.yaml:2: instance_types.memory: reserve_memory takes all 1GiB`,
		"max_jobs: 1\n---\nmax_jobs: 2":             `c.yaml:3: a second YAML document`,
		"- driver: local":                           `c.yaml:1: expected keys and values, found a list`,
	} {
		_, err := ReadConfig(write(t, "c.yaml", text))
		refused(t, err, events.CodeInvalid, want)
	}
}

type scenario struct {
	Jobs []struct {
		events.JobSpec
		Runtime   events.Duration `json:"runtime"`
		ExitCodes []int           `json:"exit_codes"`
	} `json:"jobs"`
	Timeline []struct {
		Config  *Overlay       `json:"config"`
		Full    *[]string      `json:"full"`
		Weights map[string]int `json:"weights"`
		Line    int            `json:"line"`
	} `json:"timeline"`
}

func TestOtherFilesEmbedJobKeysAndPartsOfAConfiguration(t *testing.T) {
	inFolder(t)
	var s scenario
	if err := DecodeFile(write(t, "s.yaml", `
jobs:
  - {name: a, memory: 1G, runtime: 10m, exit_codes: 1}
timeline:
  - {full: [], weights: {a: 2}}
  - config: {timeouts: {idle: 5s}, reserve_memory: 2G, job_defaults: {retries: 1, env: {B: b}}}
  - config: {max_jobs: -1}
`), &s); err != nil {
		t.Fatal(err)
	}
	job, steps := s.Jobs[0], s.Timeline
	equal(t, []any{job.JobSpec, job.Line, job.Runtime, job.ExitCodes}, []any{spec{Name: "a", Memory: new(events.GiB)}, 3, 10 * events.Minute, []int{1}})
	equal(t, []any{*steps[0].Full, steps[0].Weights, steps[1].Full == nil, steps[1].Line}, []any{[]string{}, map[string]int{"a": 2}, true, 6})

	makeBase := func() events.Config {
		c := events.DefaultConfig()
		c.MaxJobs, c.ReserveMemory, c.JobDefaults = 9, new(events.GiB), spec{Dir: "/w", Retries: new(5), Env: map[string]string{"A": "a"}}
		return c
	}
	base, want := makeBase(), makeBase()
	want.Timeouts.Idle, want.ReserveMemory, want.JobDefaults = 5*events.Second, new(2*events.GiB), spec{Dir: "/w", Retries: new(1), Env: map[string]string{"B": "b"}}
	got, err := steps[1].Config.Apply(base)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got, want)
	equal(t, base, makeBase())

	_, err = steps[2].Config.Apply(base)
	refused(t, err, events.CodeInvalid, "s.yaml:7: max_jobs: -1")
	refused(t, DecodeFile(write(t, "s.yaml", "jobs:\n- {runtim: 1s}"), &s), events.CodeInvalid, `s.yaml:2: jobs: unknown key "runtim"; did you mean "runtime"?`)
	refused(t, DecodeFile(write(t, "s.yaml", "jobs:\n- {gpus: -1}"), &s), events.CodeInvalid, `s.yaml:2: jobs.gpus: -1`)
}
