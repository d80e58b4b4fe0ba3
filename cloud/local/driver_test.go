package local

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/internal/double"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// fleet is a dispatcher double with one local instance.
type fleet struct {
	*double.Dispatcher
	t      *testing.T
	driver *Driver
	folder instance
	dir    string
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, dir: t.TempDir(), Dispatcher: double.New(t)}
	f.driver, f.folder = New(Options{Data: f.Data}), instance(filepath.Join(f.Data, "instances", double.Cluster, string(double.Instance)))
	_, err := f.driver.Create(t.Context(), cloud.Launch{Cluster: double.Cluster, Instance: double.Instance, Credential: f.Credential})
	f.check(err)
	t.Cleanup(f.destroy)
	return f
}

func (f *fleet) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) destroy() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	f.check(f.driver.Destroy(ctx, double.Cluster, cloud.Machine{Instance: double.Instance}))
}

func (f *fleet) sh(line string) wire.Ticket {
	return f.Assign(double.Attempt{Start: wire.Start{Command: events.Shell(line)}, Setup: wire.Setup{Dir: f.dir}})
}

func (f *fleet) agentPID() int {
	pid, err := f.folder.agentPID()
	f.check(err)
	return pid
}

// listUntil lists as a dispatcher does, until the condition holds.
func (f *fleet) listUntil(what string, condition func() bool) {
	f.t.Helper()
	double.Eventually(f.t, what, func() bool {
		machines, err := f.driver.List(f.t.Context(), double.Cluster)
		if err != nil || len(machines) != 1 {
			f.t.Fatalf("List gave %v, %v", machines, err)
		}
		return condition()
	})
}

func alive(pid string) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return err == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
}

// stubborn prints the process IDs of its keeper and of itself, and ignores TERM.
const stubborn = `trap "" TERM; echo $PPID $$; exec sleep 600`

func TestDestroyLeavesNothingEvenOfAFrozenAgent(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.With(func(s *double.State) { s.Orders.KillAfter = events.Hour })
	job := f.Printed(f.sh(stubborn))[1]
	agent := f.agentPID()
	f.check(syscall.Kill(agent, syscall.SIGSTOP))
	f.destroy()
	if alive(job) {
		t.Error("the job is alive")
	}
	double.Eventually(t, "the agent is gone", func() bool { return !alive(strconv.Itoa(agent)) })
	if left, err := os.ReadDir(filepath.Dir(string(f.folder))); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestListRevivesAKilledAgent(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ticket := f.sh(stubborn)
	job, killed := f.Printed(ticket)[1], f.agentPID()
	f.check(syscall.Kill(killed, syscall.SIGKILL))
	f.driver = New(Options{Data: f.Data})
	f.listUntil("there is another agent", func() bool { return f.agentPID() != 0 && f.agentPID() != killed })
	if end := f.Ended(ticket).Summary(); end != "agent_restarted 137" || alive(job) {
		t.Errorf("the job ended with %q, and is alive: %t", end, alive(job))
	}
}

func TestAnAgentLeftAloneExitsAndDeliversLater(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ticket := f.sh("echo $PPID; until [ -e go ]; do sleep 0.02; done; exit 3")
	keeper := f.Printed(ticket)[0]
	f.Down()
	f.check(os.WriteFile(filepath.Join(f.dir, "go"), nil, 0o644))
	double.Eventually(t, "the agent exits", func() bool { return f.agentPID() == 0 && !alive(keeper) })
	f.Up()
	f.listUntil("there is another agent", func() bool { return f.agentPID() != 0 })
	if end := f.Ended(ticket).Summary(); end != "exit 3" {
		t.Errorf("the job ended with %q", end)
	}
}

func TestAnAgentWhoseFolderIsDeletedEndsItsJobsAndExits(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	pids := append(f.Printed(f.sh(stubborn)), strconv.Itoa(f.agentPID()))
	f.Down()
	double.Eventually(t, "the data folder is deleted", func() bool { return os.RemoveAll(f.Data) == nil })
	for _, pid := range pids {
		double.Eventually(t, "process "+pid+" ends", func() bool { return !alive(pid) })
	}
	if _, err := os.Stat(f.Data); !os.IsNotExist(err) {
		t.Errorf("the data folder is back: %v", err)
	}
}

func TestADismissedAgentIsNotRevived(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.With(func(s *double.State) { s.Orders.Dismissed = true })
	f.Await("the agent leaves", func(s *double.State) bool { return s.Last.Leaving })
	double.Eventually(t, "the agent exits", func() bool { return f.agentPID() == 0 })
	f.driver = New(Options{Data: f.Data})
	f.listUntil("it is listed", func() bool { return true })
	if len(f.driver.children) > 0 {
		t.Error("another agent was started")
	}
}

// This test is not parallel, since any process that started meanwhile would inherit its pipe.
func TestAnAgentIsDetachedFromItsStarter(t *testing.T) {
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		t.Fatal(err)
	}
	pipe := os.NewFile(uintptr(ends[0]), "pipe")
	defer pipe.Close()
	f := newFleet(t)
	f.check(syscall.Close(ends[1]))
	f.Printed(f.sh(stubborn))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Error(err)
	}
	if group, err := syscall.Getpgid(f.agentPID()); err != nil || group == syscall.Getpgrp() {
		t.Errorf("the agent is in this process group, or gone: %v", err)
	}
}

func TestNamesCannotLeadOutOfTheDataFolder(t *testing.T) {
	driver := New(Options{Data: t.TempDir()})
	for _, name := range []string{"", "..", "../x", "a/b"} {
		_, createErr := driver.Create(t.Context(), cloud.Launch{Cluster: "c", Instance: events.InstanceID(name)})
		_, listErr := driver.List(t.Context(), name)
		destroyErr := driver.Destroy(t.Context(), "c", cloud.Machine{ProviderID: providerPrefix + name})
		if createErr == nil || listErr == nil || destroyErr == nil {
			t.Errorf("%q: Create gave %v, List %v, Destroy %v", name, createErr, listErr, destroyErr)
		}
	}
}
