package agent

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/cloud/agent/internal/container"
	"github.com/muster/muster/cloud/agent/internal/records"
	"github.com/muster/muster/cloud/agent/internal/spool"
	"github.com/muster/muster/events"
)

// Where a container finds what the agent gives it.
const (
	scratchInContainer = "/scratch"
	scriptInContainer  = "/muster-script"
	musterInContainer  = "/usr/local/bin/muster"
)

// runContainer runs an attempt in a container, and returns when it has ended.
func (a *agent) runContainer(t *attempt, s *setup) {
	spec, err := a.specOf(t, s)
	if err != nil {
		a.refuse(t, err)
		return
	}
	limits, ok := a.begin(t, true)
	if !ok {
		return
	}
	w, err := a.makeWorkspace(t, s)
	if err != nil {
		a.finish(t, machineFault(err))
		return
	}
	if s.Dir == events.Scratch {
		spec.Dir = scratchInContainer
		spec.Mounts = append(spec.Mounts, container.Mount{Source: w.scratch(), Target: scratchInContainer})
	}
	if s.Script != "" {
		spec.Mounts = append(spec.Mounts, container.Mount{Source: w.script(), Target: scriptInContainer, ReadOnly: true})
	}
	spec.GPUs = limits.GPUs
	a.attend(t, limits, func(stop context.Context, watch *container.Watch) container.Result {
		return a.engine.Run(stop, spec, watch)
	})
}

// adoptContainer sees an earlier agent's container to its end.
func (a *agent) adoptContainer(t *attempt) {
	a.attend(t, *t.Container, func(stop context.Context, watch *container.Watch) container.Result {
		if end := t.End; end != nil { // Only the removal was left to do.
			return container.Result{Started: end.Started, Cause: end.Cause, ExitCode: end.ExitCode, Message: end.Message, Runtime: end.Runtime, Exists: true}
		}
		return a.engine.Adopt(stop, watch)
	})
}

func (a *agent) specOf(t *attempt, s *setup) (*container.Spec, error) {
	command, err := commandOf(t, s, scriptInContainer)
	if err != nil {
		return nil, err
	}
	spec := &container.Spec{
		Image: s.Image, Command: command, Dir: s.Dir, Network: s.Network, CPUs: t.order.CPUs,
		Env:    slices.Concat(s.environ.Entries, a.ownVariables(&t.order)),
		Labels: map[string]string{"muster.instance": string(a.opts.Instance), "muster.job": fmt.Sprint(t.Job), "muster.attempt": fmt.Sprint(t.order.Attempt)},
	}
	policy := container.MountPolicy{Allowed: a.opts.Jobs.AllowMounts}
	if a.user != nil {
		spec.User = fmt.Sprintf("%d:%d", a.user.ids.Uid, a.user.ids.Gid)
		policy.Private = a.folder.path
	}
	if spec.Mounts, err = policy.Resolve(s.Mounts); err != nil {
		return nil, err
	}
	if t.order.Supervisor {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		spec.Mounts = append(spec.Mounts, container.Mount{Source: self, Target: musterInContainer, ReadOnly: true})
		if spec.Network == "" {
			spec.Network = "host" // The bus may be on the loopback address.
		}
	}
	return spec, nil
}

// attend passes on what a container does while run watches it, then removes it and ends its attempt.
func (a *agent) attend(t *attempt, limits records.Container, run func(stop context.Context, watch *container.Watch) container.Result) {
	stop, cancel := context.WithCancel(context.Background())
	defer cancel()
	a.onStop(t, func(cause events.Cause) {
		// The next agent must not take a container that obeyed for one that ended by itself.
		limits.Stopped = cause
		t.Container = new(limits)
		a.record(t)
		cancel()
	})
	name, held := attemptName(a.mark, t.Ticket), a.folder.output().Sizes(t.Ticket)
	stdout, stderr := a.newRelay(t, spool.Stdout, held, limits.OutputLimit), a.newRelay(t, spool.Stderr, held, limits.OutputLimit)
	result := run(stop, &container.Watch{
		Name: name, Memory: limits.Memory, TimeLimit: limits.TimeLimit.Std(), KillAfter: limits.KillAfter.Std(),
		Stdout: stdout, Stderr: stderr, HeldStdout: held[spool.Stdout], HeldStderr: held[spool.Stderr],
		Started: func() { a.update(func() { t.started = true }) },
		Overtime: func() {
			a.update(func() {
				t.overtime = t.stopped == ""
				a.stop(t, events.CauseTimeLimit)
			})
		},
	})
	if result.Cause == events.CauseCannotRun {
		fmt.Fprintf(stderr, "muster: %s\n", result.Message)
	}
	for _, relay := range []*relay{stdout, stderr} {
		if err := relay.close(); err != nil && result.Message == "" {
			result.Message = err.Error()
		}
	}

	// The result is recorded first, since the container is the only other place that has it.
	end := &records.End{Started: result.Started, Cause: result.Cause, ExitCode: result.ExitCode, Message: result.Message, Runtime: result.Runtime}
	a.mu.Lock()
	if end.Cause == "" {
		end.Cause = t.stopped
	}
	t.End = end
	a.record(t)
	a.mu.Unlock()
	if result.Exists {
		if err := a.engine.Remove(context.Background(), name); err != nil {
			a.log.Error("could not remove a container; remove it by hand", "container", name, "error", err)
		}
	}
	for _, dir := range marked(a.work, name+"-") {
		a.removeWorkspace(workspace(dir))
	}
	a.finish(t, end)
}

// update changes what there is to report.
func (a *agent) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.nudge()
}

// relayEvery spaces the reports that only carry more of a container's output.
const relayEvery = 50 * time.Millisecond

// relay spools one stream of a container, and has it reported.
type relay struct {
	mu     sync.Mutex
	writer *spool.Writer
	// due is set while a report of what was written is pending.
	due    *time.Timer
	report func(size int64)
}

func (a *agent) newRelay(t *attempt, stream spool.Stream, held spool.Sizes, limit events.Bytes) *relay {
	return &relay{
		writer: a.folder.output().Writer(t.Ticket, stream, held[stream], limit),
		report: func(size int64) { a.update(func() { t.output[stream] = size }) },
	}
}

func (r *relay) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due == nil {
		r.due = time.AfterFunc(relayEvery, r.flush)
	}
	return r.writer.Write(data)
}

func (r *relay) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due != nil {
		r.due.Stop()
		r.due = nil
		r.report(r.writer.Size())
	}
}

func (r *relay) close() error {
	r.flush()
	return r.writer.Close()
}
