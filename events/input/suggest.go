package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/muster/muster/events"
)

// otherTools maps the keys that people bring from other tools to ours.
var otherTools = map[string]string{
	"cmd": "command", "run": "command", "args": "command", "shell": "command",
	"threads": "cpus", "cores": "cpus", "vcpus": "cpus", "mem": "memory", "ram": "memory", "mem_mb": "memory",
	"timeout": "time_limit", "time": "time_limit", "walltime": "time_limit", "retry": "retries",
	"depends_on": "after", "depends": "after", "needs": "after", "dependencies": "after",
	"environment": "env", "cwd": "dir", "workdir": "dir", "working_dir": "dir", "directory": "dir",
	"container": "image", "volumes": "mounts", "labels": "requires",
}

// unknownKey suggests the nearest of names, or lists them if none is near.
func unknownKey(key string, names []string) error {
	if strings.Contains(key, noBreakSpace) {
		return fmt.Errorf("the key %s has a no-break space: type an ordinary one", quote(key))
	}
	nearest := Nearest(key, names)
	if nearest == "" {
		return fmt.Errorf("unknown key %s; the keys here are %s", quote(key), strings.Join(names, ", "))
	}
	return fmt.Errorf("unknown key %s; did you mean %q?", quote(key), nearest)
}

// Nearest is the one of names that a mistyped key most likely stands for, or empty if none is near.
func Nearest(key string, names []string) string {
	typed := strings.ReplaceAll(strings.ToLower(events.Printable(key, 80)), "-", "_")
	nearest := otherTools[typed]
	if !slices.Contains(names, nearest) {
		nearest = ""
		best := len(typed)/2 + 1
		for _, name := range names {
			distance := levenshtein.ComputeDistance(typed, name)
			if len(typed) > 3 && strings.HasPrefix(name, typed) {
				distance = min(distance, 2)
			}
			if distance < best {
				nearest, best = name, distance
			}
		}
	}
	return nearest
}
