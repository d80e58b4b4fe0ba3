package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

// spanning is a job that prints, waits for the file "go", and prints again.
func spanning(name string) string {
	return fmt.Sprintf("echo ran >> %s; echo before; %s; echo after", name, until("go"))
}

func TestClientsAndAgentsRideOutAKilledLeader(t *testing.T) {
	c := startCluster(newWorld(t), clustered, 2, 1)
	id := c.submit("-c", spanning("submitted"))
	waiting, following, running := c.start("wait", id), c.start("logs", "--follow", id), c.start("run", "-c", spanning("run"))
	following.says("before")
	c.awaitLine("run")

	var takeovers []time.Duration
	var during []string
	for range sized(1, 20) {
		old := c.leader()
		old.kill()
		began := time.Now()
		submitting := c.start("submit", "--", "sh", "-c", "echo $MUSTER_JOB_ID >> during")
		c.leader(old)
		takeovers = append(takeovers, time.Since(began).Round(10*time.Millisecond))
		during = append(during, strings.TrimSpace(submitting.exits(0).stdout.String()))
		c.muster("wait", during[len(during)-1])
		c.launch(old)
		old.says(standingBy)
	}
	slices.Sort(takeovers)
	t.Logf("from SIGKILL until another dispatcher is healthy: %v", takeovers)

	c.write("go", "")
	waiting.exits(0)
	equal(t, "what logs followed", following.exits(0).stdout.String(), "before\nafter\n")
	equal(t, "what run printed", running.exits(0).stdout.String(), "before\nafter\n")
	equal(t, "runs", c.read("submitted")+c.read("run"), "ran\nran\n")
	equal(t, "jobs submitted with no leader", strings.Fields(c.read("during")), during)
	equal(t, "counts", c.status().Counts, events.Counts{Succeeded: 2 + len(during)})

	// A leader that is told to stop hands over.
	old := c.leader()
	c.muster("stop")
	old.exits(0)
	equal(t, "output under the next leader", c.muster("run", "echo", "next"), "next\n")
	c.muster("replay", "--verify")
}

// connect returns a client that needs no further login, which a frozen dispatcher could hold up.
func (c *cluster) connect() *client.Client {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	api, err := client.Connect(ctx, client.Options{Server: c.urls("test"), Credential: c.credential, Patient: true})
	c.check(err)
	c.t.Cleanup(api.Close)
	return api
}

func TestAFrozenLeaderWakesAndDoesNoHarm(t *testing.T) {
	c := startCluster(newWorld(t), clustered, 2, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	api := c.connect()
	c.submit("-c", spanning("first"))
	c.awaitLine("first")
	old := c.leader()
	old.signal(syscall.SIGSTOP)
	next := c.leader(old)
	// This request, like the agent's reports, also waits in the frozen leader's socket.
	receipt, err := api.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{Command: events.Shell(spanning("second")), Dir: c.dir}}})
	c.check(err)
	c.awaitLine("second")

	// With its successor silent, the old leader alone can answer about a job that it never saw.
	next.signal(syscall.SIGSTOP)
	asked := make(chan error, 1)
	go func() {
		_, err := api.Why(ctx, receipt.First)
		asked <- err
	}()
	old.signal(syscall.SIGCONT)
	old.says("standing by")
	next.signal(syscall.SIGCONT)
	if err := <-asked; err != nil {
		t.Errorf("asking about the successor's job: %v", err)
	}

	// It is still fit to lead.
	next.kill()
	c.write("go", "")
	c.muster("wait", "--all")
	equal(t, "runs", c.read("first")+c.read("second"), "ran\nran\n")
	for _, id := range []string{"1", "2"} {
		equal(t, "the story of job "+id, c.story(id), "added locked assigned started succeeded")
		equal(t, "the output of job "+id, c.muster("logs", id), "before\nafter\n")
	}
	equal(t, "submissions", len(c.events("--type", "cluster.submitted")), 2)
	c.muster("replay", "--verify")
}

func TestALocalInstanceOutlivesTheDispatcherThatStartedIt(t *testing.T) {
	c := startCluster(newWorld(t), "replicas: 3\n"+oneSlot, 2, 0)
	id := c.submit("-c", spanning("runs"))
	c.awaitLine("runs")
	old := c.leader()
	old.kill()
	c.write("go", "")
	c.muster("wait", id)
	equal(t, "runs", c.read("runs"), "ran\n")
	equal(t, "the next job's instance", c.muster("run", "-c", "echo $MUSTER_INSTANCE"), "i-1\n")
	// The new leader has no way to kill that agent, so it must dismiss it.
	c.muster("instances", "drain", "i-1")
	c.eventually("the agent has left", func() bool { return strings.Contains(c.read(old.name+"/instances/agents.log"), "agent is leaving") })
	contains(t, c.read(old.name+"/instances/agents.log"), "dismissed")
}
