// Package keeper runs attempts as process trees.
//
// A keeper is a long-lived child of the agent that runs one attempt at a time.
// It adopts every orphan below it, so an attempt is over exactly when the
// keeper has no child left: one system call tells, and no process can hide. It
// spools the attempt's output and enforces its time limit. When its agent
// dies, it ends its attempt and leaves the result for the next agent.
//
// A program that imports this package can be its own keeper.
package keeper

import (
	"syscall"

	"github.com/muster/muster/cloud/agent/internal/cgroup"
	"github.com/muster/muster/cloud/agent/internal/spool"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// A keeper's arguments are this word, the folder for output and the folder for
// last words. It inherits these descriptors.
const (
	subcommand = "keep-jobs"
	ordersFD   = 3
	notesFD    = 4
	presenceFD = 5
)

// Task is an attempt, ready to run.
type Task struct {
	Ticket  wire.Ticket `json:"t"`
	Command []string    `json:"c"`
	Dir     string      `json:"d"`
	// Path is the PATH in which the command is looked up.
	Path string `json:"p"`
	// Env is the attempt's own part of its environment. It shares no name with the rest.
	Env  []string            `json:"e"`
	User *syscall.Credential `json:"u,omitempty"`
	// Group, if set, is made to hold the attempt to Memory.
	Group  *cgroup.Group `json:"g,omitempty"`
	Memory events.Bytes  `json:"m,omitempty"`

	TimeLimit   events.Duration `json:"l,omitempty"`
	KillAfter   events.Duration `json:"k"`
	OutputLimit events.Bytes    `json:"o"`
}

// Environ is the part of an environment that attempts share. A keeper is sent
// it only when it differs from the last, so it must not change.
type Environ struct {
	Entries []string `json:"entries"`
}

// Note is what a keeper says of its attempt. An attempt that ends quickly has
// only the one note that says so.
type Note struct {
	Ticket wire.Ticket `json:"t"`
	// Started says that a process was started.
	Started bool `json:"s,omitempty"`
	// Overtime says that the time limit has passed.
	Overtime bool        `json:"v,omitempty"`
	Output   spool.Sizes `json:"o"`
	// Cause is set once the attempt has ended, with the fields after it.
	Cause    events.Cause `json:"c,omitempty"`
	ExitCode *int         `json:"x,omitempty"`
	Message  string       `json:"m,omitempty"`
	Nanos    int64        `json:"n,omitempty"`
}

// order is what an agent says to its keeper.
type order struct {
	Environ *Environ   `json:"environ,omitempty"`
	Task    *Task      `json:"task,omitempty"`
	Stop    *wire.Stop `json:"stop,omitempty"`
}
