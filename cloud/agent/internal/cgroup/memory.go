package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/events"
)

// agentLeaf holds the agent itself under version 2, where a group with
// processes in it cannot limit the groups below it.
const agentLeaf = "muster-agent"

// leastMemory is the lowest limit that is set. Below it, starting a process
// fails in ways that look like the machine's fault.
const leastMemory = 6 * events.MiB

// Delegate returns the group below which the caller may limit memory, or says
// why there is none. Call it before starting any process.
func Delegate() (Group, error) {
	g, _, err := own("memory")
	if err != nil {
		return Group{}, err
	}
	if err := unix.Access(g.Dir, unix.W_OK); err != nil {
		return Group{}, fmt.Errorf("making a cgroup in %s: %w", g.Dir, err)
	}
	if !g.V2 || slices.Contains(strings.Fields(g.read("cgroup.subtree_control")), "memory") {
		return g, nil
	}
	if !slices.Contains(strings.Fields(g.read("cgroup.controllers")), "memory") {
		return Group{}, fmt.Errorf("the memory controller is not delegated to %s", g.Dir)
	}
	if g.read("cgroup.procs") != strconv.Itoa(os.Getpid()) {
		return Group{}, fmt.Errorf("the agent shares %s with other processes", g.Dir)
	}
	leaf := g.Child(agentLeaf)
	if err := os.MkdirAll(leaf.Dir, 0o755); err != nil {
		return Group{}, err
	}
	if err := leaf.write("cgroup.procs", "0"); err != nil {
		return Group{}, err
	}
	if err := g.write("cgroup.subtree_control", "+memory"); err != nil {
		return Group{}, err
	}
	return g, nil
}

// Child names a group below g.
func (g Group) Child(name string) Group { return Group{filepath.Join(g.Dir, name), g.V2} }

// Create makes the group, with a limit that covers memory and swap together.
func (g Group) Create(limit events.Bytes) error {
	if err := os.Mkdir(g.Dir, 0o755); err != nil {
		return err
	}
	bytes := strconv.FormatInt(int64(max(limit, leastMemory)), 10)
	if err := g.write(g.file("memory.limit_in_bytes", "memory.max"), bytes); err != nil {
		return errors.Join(err, g.Remove())
	}
	// These files exist only where the kernel accounts for swap.
	if g.V2 {
		_ = g.write("memory.swap.max", "0")
	} else {
		_ = g.write("memory.memsw.limit_in_bytes", bytes)
	}
	return nil
}

// OutOfMemory reports whether the kernel killed a process of the group for memory.
func (g Group) OutOfMemory() bool {
	for line := range strings.Lines(g.read(g.file("memory.oom_control", "memory.events"))) {
		if count, found := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); found {
			return number(count) > 0
		}
	}
	return false
}

// Remove deletes an empty group, if it exists.
func (g Group) Remove() error {
	if err := os.Remove(g.Dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
