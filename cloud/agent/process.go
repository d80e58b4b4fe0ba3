package agent

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/muster/muster/cloud/agent/internal/keeper"
	"github.com/muster/muster/cloud/agent/internal/proc"
	"github.com/muster/muster/cloud/agent/internal/records"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// runProcess runs an attempt as a process tree, and returns when it has ended.
func (a *agent) runProcess(t *attempt, s *setup) {
	limits, ok := a.begin(t, false)
	if !ok {
		return
	}
	w, err := a.makeWorkspace(t, s)
	if err != nil {
		a.finish(t, machineFault(err))
		return
	}
	task, environ, err := a.taskOf(t, s, w, &limits)
	if err != nil {
		a.removeWorkspace(w)
		a.refuse(t, err)
		return
	}
	k, err := a.keepers.begin(task, environ)
	if err != nil {
		a.removeWorkspace(w)
		a.finish(t, machineFault(err))
		return
	}
	a.onStop(t, func(cause events.Cause) { k.Stop(wire.Stop{Ticket: t.Ticket, Cause: cause}) })
	end, err := a.follow(t, k)
	if err != nil {
		end = a.bury(t, task, k)
	}
	a.removeWorkspace(w)
	a.finish(t, end)
	// Until the end is recorded, the keeper's memory of it is what outlasts the agent.
	if err == nil {
		a.keepers.put(k)
	}
}

func (a *agent) taskOf(t *attempt, s *setup, w workspace, limits *records.Container) (*keeper.Task, *keeper.Environ, error) {
	command, err := commandOf(t, s, w.script())
	if err != nil {
		return nil, nil, err
	}
	name := attemptName(a.mark, t.Ticket)
	task := &keeper.Task{
		Ticket: t.Ticket, Command: command, Dir: s.Dir, Path: s.vars["PATH"], Env: a.ownVariables(&t.order),
		TimeLimit: limits.TimeLimit, KillAfter: limits.KillAfter, OutputLimit: limits.OutputLimit,
	}
	switch s.Dir {
	case events.Scratch:
		task.Dir = w.scratch()
	case "":
		task.Dir = "/"
	}
	task.Env = append(task.Env, envAttemptName+"="+name, "PWD="+task.Dir)
	if a.opts.GPUs > 0 {
		task.Env = append(task.Env, envGPUs+"="+strings.Join(limits.GPUs, ","))
	}
	if a.user != nil {
		task.User = &a.user.ids
	}
	if a.cgroups != nil && limits.Memory > 0 {
		task.Group, task.Memory = new(a.cgroups.Child(name)), limits.Memory
	}
	if !t.order.Supervisor {
		return task, s.environ, nil
	}
	vars := maps.Clone(s.vars)
	task.Path = w.bin() + ":" + task.Path
	vars["PATH"] = task.Path
	return task, &keeper.Environ{Entries: vars.entries()}, nil
}

// follow passes a keeper's notes on until its attempt ends.
func (a *agent) follow(t *attempt, k *keeper.Keeper) (*records.End, error) {
	for {
		note, err := k.Next()
		if err != nil {
			return nil, err
		}
		a.mu.Lock()
		t.output, t.overtime = note.Output, note.Overtime
		if note.Cause != "" {
			a.mu.Unlock()
			return endOf(&note), nil
		}
		t.started = note.Started
		a.gather(t)
		a.mu.Unlock()
	}
}

// bury ends what is left of an attempt whose keeper died.
func (a *agent) bury(t *attempt, task *keeper.Task, k *keeper.Keeper) *records.End {
	fate := k.Close()
	a.log.Warn("a job's keeper process died; ending the job", "job", t.Job, "keeper", fate)
	if err := proc.Sweep(context.Background(), envAttemptName+"="+attemptName(a.mark, t.Ticket)+"\x00"); err != nil {
		a.log.Error("could not end a job's processes", "job", t.Job, "error", err)
	}
	if task.Group != nil {
		_ = task.Group.Remove() // The next agent removes what is left.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t.output = a.folder.output().Sizes(t.Ticket)
	if t.stopped != "" {
		return &records.End{Cause: t.stopped}
	}
	return &records.End{Cause: events.CauseAgentRestarted, Message: fmt.Sprintf("the agent's process that kept it died (%s)", fate)}
}
