package events

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEveryKeyTakesItsDefault(t *testing.T) {
	for seed := range uint64(20) {
		var defaults, job JobSpec
		fill(reflect.ValueOf(&defaults).Elem(), newRandom(seed))
		defaults.Line = 0
		job.TakeDefaults(&defaults)
		if diff := cmp.Diff(defaults, job); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestAJobsOwnValuesWinEvenWhenZero(t *testing.T) {
	defaults := JobSpec{Command: Command{"a"}, Items: []string{"x"}, Priority: new(9), Tags: []string{"d"}, Env: map[string]string{"A": "d", "B": "d"}}
	own := map[string]string{"A": ""}
	job := JobSpec{Script: "#!/bin/sh", Array: "1-2", Priority: new(0), Tags: []string{"own"}, Env: own}
	want := job
	want.Env = map[string]string{"A": "", "B": "d"}
	job.TakeDefaults(&defaults)
	if diff := cmp.Diff(want, job); diff != "" {
		t.Error(diff)
	}
	if len(own) != 1 || defaults.Env["A"] != "d" {
		t.Errorf("the maps were changed: %v, %v", own, defaults.Env)
	}
}

func TestArraysAsSlurmUsersTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"1-3": "[1 2 3]", "0-2": "[0 1 2]", "7": "[7]", "0-10:4": "[0 4 8]", "9,1, 4-5": "[1 4 5 9]", "001-002": "[1 2]", "1 - 2": "[1 2]",
	} {
		spans, err := (&JobSpec{Array: text}).Indexes()
		var got []int64
		for _, span := range spans {
			for i := span.First; i <= span.Last(); i += span.Step {
				got = append(got, i)
			}
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	const malformed = "such as 1-100"
	for text, want := range map[string]string{
		"5-1": malformed, "-1": malformed, "1-": malformed, "1..5": malformed, "1-5:0": malformed, "3:2": malformed, "1,": malformed,
		"1-5,5": "overlap at index 5", "1-100%10": "max_parallel", "1-999999999999": "more than 5000000 jobs",
	} {
		_, err := (&JobSpec{Array: text}).Indexes()
		refused(t, text, err, want)
	}
}

func TestCheckNamesTheKeyAtFault(t *testing.T) {
	long := func(n int) string { return strings.Repeat("a", n+1) }
	for _, c := range []struct {
		key  string
		code Code
		job  JobSpec
	}{
		{"", "", JobSpec{}},
		{"", "", JobSpec{Name: "\x1b\xff", Script: "#!/bin/sh\n\x00", Env: map[string]string{"a.b-c": "\n"}, Mounts: []string{"a:/b:ro"}}},
		{"command", CodeInvalid, JobSpec{Command: Command{"a", "\x00"}}},
		{"command", CodeInvalid, JobSpec{Command: Command{""}}},
		{"command", CodeTooLarge, JobSpec{Command: slices.Repeat(Command{"a"}, MaxCommandBytes)}},
		{"script", CodeInvalid, JobSpec{Script: "echo"}},
		{"script", CodeInvalid, JobSpec{Script: "#!/bin/sh", Command: Command{"a"}}},
		{"script", CodeTooLarge, JobSpec{Script: "#!" + long(MaxScriptBytes)}},
		{"name", CodeTooLarge, JobSpec{Name: long(MaxNameBytes)}},
		{"key", CodeTooLarge, JobSpec{Key: long(MaxNameBytes)}},
		{"tags", CodeInvalid, JobSpec{Tags: []string{""}}},
		{"tags", CodeTooLarge, JobSpec{Tags: slices.Repeat([]string{"a"}, MaxTags+1)}},
		{"cpus", CodeInvalid, JobSpec{CPUs: new(-CPU)}},
		{"memory", CodeInvalid, JobSpec{Memory: new(-GiB)}},
		{"disk", CodeInvalid, JobSpec{Disk: new(Bytes(1 << 62))}},
		{"gpus", CodeInvalid, JobSpec{GPUs: new(-1)}},
		{"requires", CodeInvalid, JobSpec{Requires: map[string]string{"": "a"}}},
		{"spot", CodeInvalid, JobSpec{Spot: "true"}},
		{"priority", CodeInvalid, JobSpec{Priority: new(MaxPriority + 1)}},
		{"max_parallel", CodeInvalid, JobSpec{MaxParallel: -1}},
		{"retries", CodeInvalid, JobSpec{Retries: new(-1)}},
		{"time_limit", CodeInvalid, JobSpec{TimeLimit: new(-Second)}},
		{"wait_limit", CodeInvalid, JobSpec{WaitLimit: new(maxDuration + 1)}},
		{"env", CodeInvalid, JobSpec{Env: map[string]string{"A=B": ""}}},
		{"env", CodeInvalid, JobSpec{Env: map[string]string{"A": "\x00"}}},
		{"env", CodeTooLarge, JobSpec{Env: map[string]string{"A": long(MaxEnvBytes)}}},
		{"dir", CodeInvalid, JobSpec{Dir: "/\x00"}},
		{"image", CodeInvalid, JobSpec{Image: "debian 12"}},
		{"mounts", CodeInvalid, JobSpec{Mounts: []string{"/a"}}},
		{"mounts", CodeInvalid, JobSpec{Mounts: []string{"/a:b"}}},
		{"mounts", CodeInvalid, JobSpec{Mounts: []string{"/a:/b:z"}}},
		{"after", CodeInvalid, JobSpec{After: []string{""}}},
		{"after_any", CodeInvalid, JobSpec{AfterAny: []string{"\x00"}}},
		{"items", CodeTooLarge, JobSpec{Items: []string{long(MaxItemBytes)}}},
		{"array", CodeInvalid, JobSpec{Array: "1", Items: []string{"a"}}},
		{"array", CodeTooLarge, JobSpec{Array: "0-5000000"}},
	} {
		if key, err := c.job.Check(); key != c.key || CodeOf(err) != c.code {
			t.Errorf("want %s for %q, got %s for %q: %v", c.code, c.key, CodeOf(err), key, err)
		}
	}
}
