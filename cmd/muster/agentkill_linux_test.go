package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

// agentOfJob prints the process ID of a job's agent, which is the parent of its keeper.
const agentOfJob = "ps -o ppid= -p $PPID"

// stubborn is a job whose first attempt never ends. It writes to the file pids
// its agent's process ID, its keeper's, its own, and that of a child that has left
// its session and ignores TERM. Its second attempt prints those of the last two that remain.
const stubborn = `if [ $MUSTER_ATTEMPT = 1 ]; then
	setsid sh -c 'trap "" TERM; echo $0 $1 $2 $$ > pids; exec sleep 600' $(` + agentOfJob + `) $PPID $$ & wait
fi
set -- $(cat pids); ps -o stat=,pid= -p $3,$4 | grep -v ^Z; true`

// retriedAlone checks that the job's first attempt ended with a cause, and was gone before the second began.
func (w *world) retriedAlone(job string, cause events.Cause) {
	w.t.Helper()
	w.muster("wait", job)
	equal(w.t, "what was left of the first attempt", w.muster("logs", job), "")
	unlocked := w.events("--job", job, "--type", "job.unlocked")
	if len(unlocked) != 1 || unlocked[0].Cause != cause {
		w.t.Errorf("the attempts ended with %+v, want one with %s", unlocked, cause)
	}
}

func TestAKilledLocalAgentLeavesNoJobRunning(t *testing.T) {
	for name, kill := range map[string]string{
		"alone":           "kill -9 $1",
		"with its keeper": "kill -STOP $2; kill -9 $1 $2",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve(oneSlot)
			job := w.submit("--", "sh", "-c", stubborn)
			w.shell("set -- " + w.awaitLine("pids") + "; " + kill)
			w.retriedAlone(job, events.CauseAgentRestarted)
		})
	}
}

func TestAKilledHostsJobEndsAndIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		next  string
		cause events.Cause
	}{
		"when its agent returns": {"a", events.CauseAgentRestarted},
		"when it stays silent":   {"b", events.CauseInstanceLost},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve(hostsOnly)
			host := w.join("a")
			job := w.submit("--", "sh", "-c", stubborn)
			pids := strings.Fields(w.awaitLine("pids"))
			host.kill()
			w.eventually("the job ends with no agent there", func() bool { return !alive(pids[2]) && !alive(pids[3]) })
			if c.next != "a" {
				w.write("muster.yaml", impatient)
				w.muster("reload")
				w.eventually("the host is given up", func() bool { return len(w.hostNames()) == 0 })
				w.write("muster.yaml", hostsOnly)
				w.muster("reload")
			}
			w.join(c.next)
			w.retriedAlone(job, c.cause)
		})
	}
}
