// Package sim runs the dispatcher's own loop, scheduler and projector on a
// simulated clock, cloud and agents. The same scenario always gives the same log.
package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/input"
)

// epoch is 2000-01-01T00:00:00Z, when the simulated clock starts.
const epoch = events.Time(946_684_800 * events.Second)

const defaultBootTime = 30 * events.Second

// Scenario is a configuration, a cloud, and what happens to them. It can be run any number of times.
type Scenario struct {
	config   events.Config
	bootTime events.Duration
	quota    *int
	// steps are by time; at one instant the timeline comes before the jobs.
	steps []step
}

// step is one thing that the scenario does to the world.
type step struct {
	at events.Duration
	do func(*world)
}

type scenarioFile struct {
	Config input.Overlay `json:"config"`
	Cloud  struct {
		BootTime events.Duration `json:"boot_time"`
		Quota    *int            `json:"quota"`
		Line     int             `json:"line"`
	} `json:"cloud"`
	Jobs     []jobEntry      `json:"jobs"`
	Timeline []timelineEntry `json:"timeline"`
}

// reader checks a scenario file and turns it into steps.
type reader struct {
	path string
	// config is the one in force at the point that the timeline has been read to.
	config events.Config
	// types has every instance type that has been configured, hosts every host that has joined,
	// and submitted when the first job of each name is.
	types, hosts map[string]bool
	submitted    map[string]events.Duration
	jobs         int
}

func (r *reader) invalid(line int, key, format string, args ...any) error {
	return events.Errorf(events.CodeInvalid, "%s:%d: %s: %s", r.path, max(line, 1), key, fmt.Sprintf(format, args...))
}

// ReadScenario reads a YAML or JSON scenario. Its errors name the line and the key.
func ReadScenario(path string) (*Scenario, error) {
	var file scenarioFile
	file.Cloud.BootTime = defaultBootTime
	if err := input.DecodeFile(path, &file); err != nil {
		return nil, err
	}
	r := reader{path: path, config: events.DefaultConfig(), types: map[string]bool{}, hosts: map[string]bool{}, submitted: map[string]events.Duration{}}
	if err := cmp.Or(r.configure(&file.Config, 1), r.checkQuota(file.Cloud.Quota, file.Cloud.Line, "cloud.quota")); err != nil {
		return nil, err
	}
	s := &Scenario{config: r.config, bootTime: file.Cloud.BootTime, quota: file.Cloud.Quota}
	submissions, err := r.submissions(file.Jobs)
	if err != nil {
		return nil, err
	}
	if s.steps, err = r.timeline(file.Timeline); err != nil {
		return nil, err
	}
	if len(r.types)+len(r.hosts) == 0 {
		return nil, r.invalid(1, "config.instance_types", "a scenario needs at least one, or a host that joins")
	}
	s.steps = append(s.steps, submissions...)
	s.sortSteps()
	return s, nil
}

func (s *Scenario) sortSteps() {
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
}

func (r *reader) configure(overlay *input.Overlay, line int) (err error) {
	if r.config, err = overlay.Apply(r.config); err != nil {
		return err
	}
	for _, t := range r.config.InstanceTypes {
		if r.types[t.Name] = true; t.CPUs == 0 {
			return r.invalid(line, "config.instance_types", "type %q needs cpus, since there is no cloud to ask for its size", t.Name)
		}
	}
	return nil
}

func (r *reader) checkQuota(quota *int, line int, key string) error {
	if quota != nil && *quota < 0 {
		return r.invalid(line, key, "%d is not a number of instances", *quota)
	}
	return nil
}
