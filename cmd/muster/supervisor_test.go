package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func TestAQueueFullOfSupervisorsFinishesOnOneCPU(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.submit("--supervisor", "--array", "1-4", "-c", "muster submit --array 1-2 -- true && muster wait --all")
	w.muster("wait", "--all")
	children := map[events.JobID]int{}
	for _, job := range w.status().Jobs {
		children[job.Parent]++
	}
	equal(t, "jobs by parent", children, map[events.JobID]int{0: 4, 1: 2, 2: 2, 3: 2, 4: 2})
}

func TestNestedSupervisorsFinishOnOneCPU(t *testing.T) {
	w := newWorld(t)
	w.write("nest.sh", `#!/bin/sh
if [ "$DEPTH" = 3 ]; then exec muster run -- echo leaf; fi
exec muster run --supervisor --env DEPTH=$((DEPTH + 1)) -f nest.sh
`)
	out := w.muster("run", "--config", w.write("muster.yaml", oneSlot), "--supervisor", "--env", "DEPTH=1", "-f", "nest.sh")
	equal(t, "output", out, "leaf\n")
	equal(t, "the leaf's parent", w.job("4").Parent, 3)
}

func TestALargeJobThatWaitsForASupervisorsInstanceLetsItsChildrenPass(t *testing.T) {
	w := newWorld(t)
	w.serve(fourSlots)
	supervisor := w.submit("--supervisor", "--cpus", "1", "-c", until("go")+"; muster run --array 1-3 -- true")
	w.awaitState(supervisor, events.Running)
	large := w.submit("--cpus", "4", "--priority", "900", "--", "true")
	equal(t, "the large job's state", w.job(large).State, events.Queued)
	w.write("go", "")
	equal(t, "counts", ask[events.Counts](w, "wait", "--all"), events.Counts{Succeeded: 5})
}

func TestChildrenAreCancelledWithTheirParent(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.write("child.sh", "#!/bin/sh\nmuster submit --array 1-2 -- sleep 600 > grandchildren; muster wait --all\n")
	parent := w.submit("--supervisor", "-c", "muster submit --supervisor -f child.sh; muster wait --all")
	w.awaitLine("grandchildren")
	w.awaitState("3", events.Running)
	w.muster("cancel", parent)
	w.exits(1, "wait", "--all")
	equal(t, "counts", w.status().Counts, events.Counts{Cancelled: 4})
	for _, id := range []string{"2", "3", "4"} {
		equal(t, "the cause for job "+id, w.job(id).Cause, events.CauseParentCancelled)
	}
}

func TestASupervisorLearnsThatAChildFailed(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.exits(1, "run", "--", "false")
	w.muster("run", "--supervisor", "-c", "muster submit -- true; muster wait --all")
	p := w.exits(1, "run", "--supervisor", "-c", "muster submit --name child -- false; muster wait --all")
	contains(t, p.stderr.String(), "job 5 (child)")
}

func TestASupervisorHasACredentialOfItsOwnThatEndsWithIt(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	printed := w.muster("run", "--supervisor", "--inherit-env=false", "--dir", "scratch", "-c", `echo "$MUSTER_CREDENTIAL"; muster submit true; ! muster reload`)
	credential, child, _ := strings.Cut(strings.TrimSpace(printed), "\n")
	equal(t, "the child's parent", w.job(child).Parent, 1)
	equal(t, "an ordinary job's credential", w.muster("run", "-c", `echo "$MUSTER_CREDENTIAL"`), "\n")
	w.exits(1, "submit", "--credential", credential, "true")
	equal(t, "jobs", len(w.status().Jobs), 3)
}
