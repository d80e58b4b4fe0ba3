package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/events"
)

// spanning is a job that prints, waits for the file "go", and prints again.
func spanning(name string) string {
	return fmt.Sprintf("echo ran >> %s; echo before; %s; echo after", name, until("go"))
}

// terms returns the sequence numbers at which dispatchers took the lead.
func (c *cluster) terms() (seqs []uint64) {
	for _, e := range c.events("--type", "cluster.leader") {
		seqs = append(seqs, e.Seq)
	}
	return seqs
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

func TestAFrozenLeaderWakesAndAppendsNothing(t *testing.T) {
	c := startCluster(newWorld(t), clustered, 2, 1)
	id := c.submit("-c", spanning("runs"))
	c.awaitLine("runs")
	old := c.leader()
	old.signal(syscall.SIGSTOP)
	// This request, and the agent's reports, wait in the frozen leader's socket as well.
	during := c.start("submit", "--", "sh", "-c", "echo ran >> during")
	next := c.leader(old)
	c.muster("wait", strings.TrimSpace(during.exits(0).stdout.String()))
	before, terms := c.status(), c.terms()

	old.signal(syscall.SIGCONT)
	c.eventually("the old leader stands by again", func() bool {
		_, since, _ := strings.Cut(old.stderr.String(), "leading")
		return strings.Contains(since, standingBy)
	})
	if equal(t, "the old leader is healthy", old.healthy(), false); slices.Equal(c.terms(), terms) {
		equal(t, "status after it woke", c.status(), before)
		equal(t, "the leader", c.leader().name, next.name)
	}

	// It is still fit to lead.
	next.kill()
	c.write("go", "")
	c.muster("wait", id)
	equal(t, "runs", c.read("runs")+c.read("during"), "ran\nran\n")
	equal(t, "output", c.muster("logs", id), "before\nafter\n")
	equal(t, "counts", c.status().Counts, events.Counts{Succeeded: 2})
	c.muster("replay", "--verify")
}
