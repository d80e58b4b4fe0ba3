package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/events"
)

// shortJobs runs /bin/true 10,000 times on two slots. Muster and xargs take
// turns three times, since a shared machine's speed drifts.
func shortJobs(b *bench) {
	n := b.million / 100
	shell := func(script string) time.Duration {
		cmd := exec.CommandContext(b.ctx, "sh", "-ec", fmt.Sprintf(script, n))
		cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+b.dir, "TS_SOCKET="+filepath.Join(b.dir, "tsp"), "TS_SLOTS=2", "TS_MAXFINISHED=10"), os.Stderr
		return timed(func() { check(cmd.Run()) })
	}
	var ours, theirs []time.Duration
	for range 3 {
		theirs = append(theirs, shell("seq %d | xargs -P2 -n1 /bin/true"))
		ours = append(ours, b.shortRun(n))
	}
	work := count(n) + " `/bin/true` on two slots"
	compareRates(work, n, "jobs", middle(ours), "`xargs -P2`", middle(theirs))
	for _, rival := range [][3]string{
		{"tsp", "task-spooler", "for i in $(seq %d); do tsp -n /bin/true; done >/dev/null; tsp -w; tsp -K"},
		{"parallel", "GNU parallel", "seq %d | parallel --will-cite -j2 /bin/true"},
	} {
		if _, err := exec.LookPath(rival[0]); err != nil {
			row("The same", "", rival[1]+" is not installed", 0)
			continue
		}
		compareRates("The same", n, "jobs", middle(ours), rival[1], shell(rival[2]))
	}
}

// shortRun times n jobs from their submission to a new dispatcher, with no agent yet, until the last result.
func (b *bench) shortRun(n int) time.Duration {
	s := b.serve(twoSlots)
	defer s.discard()
	took := timed(func() { s.run(slices.Repeat([]events.JobSpec{nothing}, n)...) })
	check(s.Stop(b.ctx, true))
	return took
}

func oneJob(b *bench) {
	s := b.serve(twoSlots)
	defer s.discard()
	s.run(nothing)
	compareTimes("One job on a warm agent, submit until wait returns", median(301, func() { s.run(nothing) }),
		"`/bin/true` alone", median(301, func() { check(exec.Command("/bin/true").Run()) }))
	check(s.Stop(b.ctx, true))
}
