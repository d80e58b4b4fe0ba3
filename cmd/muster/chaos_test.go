package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/events"
)

var (
	soak = flag.Bool("soak", false, "run the fault tests at their full size")
	seed = flag.Uint64("seed", 1, "chooses the chaos test's faults; their timing still varies")
)

// sized picks a test's size.
func sized(ordinary, full int) int {
	if *soak {
		return full
	}
	return ordinary
}

// A harm is done to a node, and returns what undoes it.
type harm func(*cluster, *node) (undo func())

func killed(c *cluster, n *node) func() {
	n.kill()
	return func() { c.launch(n) }
}

func frozen(_ *cluster, n *node) func() {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

func partitioned(c *cluster, n *node) func() {
	c.network.cutOff(n.name)
	return func() { c.network.mend(n.name) }
}

type fault struct {
	name     string
	harm     harm
	toServer bool
}

// chaos deals faults to a cluster.
type chaos struct {
	*cluster
	random *rand.Rand
	deck   []fault
	dealt  map[string]int
}

// draw returns every kind of fault once before it returns any again.
func (c *chaos) draw() fault {
	if len(c.deck) == 0 {
		c.deck = []fault{
			{"kill a dispatcher", killed, false}, {"freeze a dispatcher", frozen, false}, {"partition a dispatcher", partitioned, false},
			{"kill a server", killed, true}, {"freeze a server", frozen, true}, {"partition a server", partitioned, true},
		}
		c.random.Shuffle(len(c.deck), func(i, j int) { c.deck[i], c.deck[j] = c.deck[j], c.deck[i] })
	}
	f := c.deck[0]
	c.deck = c.deck[1:]
	c.dealt[f.name]++
	return f
}

// linger lets a random time pass. It shapes the faults, and no check depends on it.
func (c *chaos) linger(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

// round submits jobs while two nodes are harmed. The first dispatcher to be harmed is the leader.
func (c *chaos) round(first, last int) {
	leader := c.leader()
	var victims []*node
	var undo []func()
	serversDown := 0
	submit := []string{"submit", "--array", fmt.Sprintf("%d-%d", first, last), "--", "sh", "-c", "sleep 0.02; echo $MUSTER_INDEX | tee -a lines"}
	submitting := c.start(submit...)
	for range 2 {
		c.linger(300 * time.Millisecond)
		f, candidates := c.draw(), c.dispatchers
		if f.toServer {
			candidates = c.servers
			serversDown++
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(n *node) bool { return slices.Contains(victims, n) })
		victim := candidates[c.random.IntN(len(candidates))]
		if slices.Contains(candidates, leader) {
			victim = leader
		}
		c.t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), f.name, victim.name)
		victims, undo = append(victims, victim), append(undo, f.harm(c.cluster, victim))
	}
	// Half of the faults that leave a majority last until the rest has done work without the victims.
	if c.random.IntN(2) == 0 && serversDown < 2 {
		c.leader(victims...)
		c.muster("wait", c.persist(c.start("submit", "--", "true")))
	}
	for _, i := range c.random.Perm(len(undo)) {
		c.linger(2 * time.Second)
		undo[i]()
	}
	if ids := strings.Fields(c.persist(submitting)); len(ids) != last-first+1 {
		c.t.Fatalf("submit printed %d IDs for the jobs %d to %d", len(ids), first, last)
	}
	for _, n := range slices.Concat(c.servers, c.dispatchers, c.agents) {
		if n.ended() {
			c.t.Fatalf("%s ended by itself", n.name)
		}
	}
}

// persist returns the output of a command. It runs it again only if it reached
// no dispatcher, so a request that took effect twice would show as extra jobs.
func (c *cluster) persist(p *process) string {
	c.t.Helper()
	c.eventually("the command reaches a dispatcher", func() bool {
		if p.wait() == 0 || !strings.Contains(p.stderr.String(), "no dispatcher") {
			return true
		}
		p = c.start(p.cmd.Args[1:]...)
		return false
	})
	return strings.TrimSpace(p.exits(0).stdout.String())
}

// eachOnce checks that a file has each number from 1 to last on exactly one line, and nothing else.
func (w *world) eachOnce(name string, last int) {
	w.t.Helper()
	lines := strings.Fields(w.read(name))
	seen := map[string]int{}
	for _, line := range lines {
		seen[line]++
	}
	wrong := map[int]int{}
	for i := 1; i <= last; i++ {
		if n := seen[strconv.Itoa(i)]; n != 1 {
			wrong[i] = n
		}
	}
	if len(wrong) > 0 || len(lines) != last {
		w.t.Errorf("%s has %d lines, want %d; how often the wrong ones occur: %v", name, len(lines), last, wrong)
	}
}

func TestEveryJobRunsOnceThroughKillsFreezesAndPartitions(t *testing.T) {
	rounds, perRound := sized(3, 50), sized(60, 200)
	config := fmt.Sprintf("%shistory: {hot_events: %d}\n", clustered, sized(200, 2000))
	c := &chaos{cluster: startCluster(newWorld(t), config, 3, 2), random: rand.New(rand.NewPCG(*seed, 0)), dealt: map[string]int{}}
	for i := range rounds {
		c.round(i*perRound+1, (i+1)*perRound)
	}
	c.leader()
	for left := -1; left != 0; {
		before := left
		c.eventually("more jobs end", func() bool {
			left = c.status("--limit", "1").Counts.Live()
			return left != before
		})
	}
	c.muster("wait", "--all")
	c.eachOnce("lines", rounds*perRound)
	t.Log(c.muster("replay", "--verify", "--limit", "1"))

	count := map[string]int{}
	started := map[events.JobID]bool{}
	for _, e := range c.events() {
		if count[e.Type]++; e.Type == "job.started" && started[e.Job] {
			t.Errorf("job %d started again at event %d", e.Job, e.Seq)
		} else if e.Type == "job.started" {
			started[e.Job] = true
		}
	}
	jobs := c.status("--limit", "0").Jobs
	for range 10 {
		if j := jobs[c.random.IntN(len(jobs))]; j.Index != nil {
			equal(t, fmt.Sprint("the output of job ", j.ID), c.muster("logs", fmt.Sprint(j.ID)), fmt.Sprintln(*j.Index))
		}
	}
	t.Logf("seed %d: %d jobs, %d terms, %d rounds of archiving, faults %v", *seed, len(jobs), count["cluster.leader"], count["cluster.archived"], c.dealt)
}
