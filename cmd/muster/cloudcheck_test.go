package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster/muster/scheduler/cloudcheck"
)

func TestCloudCheckPassesOnTheLocalDriver(t *testing.T) {
	w := newWorld(t)
	w.setenv("MUSTER_CREDENTIAL", "for-another-cluster")
	var passed []string
	for line := range strings.Lines(w.muster("cloud-check", "--json")) {
		var step cloudcheck.Step
		w.check(json.Unmarshal([]byte(line), &step))
		if step.OK {
			passed = append(passed, step.Name)
		}
	}
	equal(t, "steps", passed, []string{"start", "launch", "boot", "job", "destroy"})
	equal(t, "the data folder was made", w.exists("data"), false)
}

func TestCloudCheckBootsTheCheapestTypeUnlessTold(t *testing.T) {
	w := newWorld(t)
	file := w.write("muster.yaml", "instance_types: [{name: dear, cpus: 1, memory: 1G, price: 9}, {name: cheap, cpus: 1, memory: 1G, price: 1}]")
	contains(t, w.muster("cloud-check", "--config", file), "of type cheap")
	contains(t, w.muster("cloud-check", "--config", file, "--type", "dear"), "of type dear")
	contains(t, w.exits(2, "cloud-check", "--config", file, "--type", "huge").stderr.String(), `no instance type "huge"`)
	contains(t, w.exits(2, "cloud-check", "--config", w.write("none.yaml", "driver: none")).stderr.String(), "nothing to check")
}
