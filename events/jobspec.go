package events

import (
	"cmp"
	"maps"
)

// DefaultPriority is the priority of a job that gives none.
const DefaultPriority = 500

// Scratch as a job's Dir asks for an empty folder that is removed afterwards.
const Scratch = "scratch"

// JobSpec is a job, or an array of jobs, as a user describes it. A field that
// is nil or empty takes its default.
type JobSpec struct {
	Command Command `json:"command,omitempty"`
	// Script is a whole file that starts with "#!", run in place of Command.
	Script string   `json:"script,omitempty"`
	Name   string   `json:"name,omitempty"`
	Tags   []string `json:"tags,omitempty"`

	CPUs     *CPUs             `json:"cpus,omitempty"`
	Memory   *Bytes            `json:"memory,omitempty"`
	Disk     *Bytes            `json:"disk,omitempty"`
	GPUs     *int              `json:"gpus,omitempty"`
	Requires map[string]string `json:"requires,omitempty"`
	Spot     Spot              `json:"spot,omitempty"`

	Priority   *int  `json:"priority,omitempty"`
	Supervisor *bool `json:"supervisor,omitempty"`
	// MaxParallel limits the whole submission, whichever of its jobs gives it.
	MaxParallel int       `json:"max_parallel,omitempty"`
	Retries     *int      `json:"retries,omitempty"`
	TimeLimit   *Duration `json:"time_limit,omitempty"`
	WaitLimit   *Duration `json:"wait_limit,omitempty"`
	AtMostOnce  *bool     `json:"at_most_once,omitempty"`

	Env        map[string]string `json:"env,omitempty"`
	InheritEnv *bool             `json:"inherit_env,omitempty"`
	Dir        string            `json:"dir,omitempty"`
	Image      string            `json:"image,omitempty"`
	// Mounts are written SRC:DST or SRC:DST:ro.
	Mounts  []string `json:"mounts,omitempty"`
	Network string   `json:"network,omitempty"`

	// After, AfterAny and AfterEach hold IDs, ranges of IDs, or names of jobs
	// in the same submission.
	After     []string `json:"after,omitempty"`
	AfterAny  []string `json:"after_any,omitempty"`
	AfterEach string   `json:"after_each,omitempty"`
	// Array makes one job per index, as in "1-100". Items makes one per item.
	Array string   `json:"array,omitempty"`
	Items []string `json:"items,omitempty"`
	// Key makes submitting idempotent: the jobs of a known key are not added again.
	Key string `json:"key,omitempty"`

	// Line is where the job starts in its file, for error messages.
	Line int `json:"line,omitempty"`
}

// TakeDefaults fills in what s leaves out. Env and Requires are filled key by
// key; a list that s gives replaces the default one. Afterwards s may share
// memory with defaults.
func (s *JobSpec) TakeDefaults(defaults *JobSpec) {
	if len(s.Command) == 0 && s.Script == "" {
		s.Command, s.Script = defaults.Command, defaults.Script
	}
	if s.Array == "" && len(s.Items) == 0 {
		s.Array, s.Items = defaults.Array, defaults.Items
	}
	s.Name = cmp.Or(s.Name, defaults.Name)
	s.Tags = listOr(s.Tags, defaults.Tags)
	s.CPUs = cmp.Or(s.CPUs, defaults.CPUs)
	s.Memory = cmp.Or(s.Memory, defaults.Memory)
	s.Disk = cmp.Or(s.Disk, defaults.Disk)
	s.GPUs = cmp.Or(s.GPUs, defaults.GPUs)
	s.Requires = overlay(s.Requires, defaults.Requires)
	s.Spot = cmp.Or(s.Spot, defaults.Spot)
	s.Priority = cmp.Or(s.Priority, defaults.Priority)
	s.Supervisor = cmp.Or(s.Supervisor, defaults.Supervisor)
	s.MaxParallel = cmp.Or(s.MaxParallel, defaults.MaxParallel)
	s.Retries = cmp.Or(s.Retries, defaults.Retries)
	s.TimeLimit = cmp.Or(s.TimeLimit, defaults.TimeLimit)
	s.WaitLimit = cmp.Or(s.WaitLimit, defaults.WaitLimit)
	s.AtMostOnce = cmp.Or(s.AtMostOnce, defaults.AtMostOnce)
	s.Env = overlay(s.Env, defaults.Env)
	s.InheritEnv = cmp.Or(s.InheritEnv, defaults.InheritEnv)
	s.Dir = cmp.Or(s.Dir, defaults.Dir)
	s.Image = cmp.Or(s.Image, defaults.Image)
	s.Mounts = listOr(s.Mounts, defaults.Mounts)
	s.Network = cmp.Or(s.Network, defaults.Network)
	s.After = listOr(s.After, defaults.After)
	s.AfterAny = listOr(s.AfterAny, defaults.AfterAny)
	s.AfterEach = cmp.Or(s.AfterEach, defaults.AfterEach)
	s.Key = cmp.Or(s.Key, defaults.Key)
}

func listOr(own, fallback []string) []string {
	if len(own) == 0 {
		return fallback
	}
	return own
}

func overlay(top, base map[string]string) map[string]string {
	if len(top) == 0 {
		return base
	}
	if len(base) == 0 {
		return top
	}
	both := maps.Clone(base)
	maps.Copy(both, top)
	return both
}

// Submission is jobs that are accepted together or not at all.
type Submission struct {
	Jobs []JobSpec `json:"jobs"`
	// Dir and Environ are the submitter's folder and environment. A job with
	// no Dir of its own runs in this one, or else in a scratch folder.
	Dir     string   `json:"dir,omitempty"`
	Environ []string `json:"environ,omitempty"`
	// File is where the jobs were read from, for error messages.
	File string `json:"file,omitempty"`
}
