package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func TestAnArrayThenAJobThatGathersIt(t *testing.T) {
	w := newWorld(t)
	p := w.run("-f", w.write("flow.yaml", `
jobs:
  - name: square
    array: 1-10
    command: echo $((MUSTER_INDEX * MUSTER_INDEX)) > square.$MUSTER_INDEX
  - name: double
    array: 1-10
    after_each: square
    command: echo $((2 * $(cat square.$MUSTER_INDEX))) > part.$MUSTER_INDEX
  - name: sum
    after: [double]
    command: cat part.* | awk '{s += $1} END {print s}'
`))
	equal(t, "the sum", p.exits(0).stdout.String(), "770\n")
}

func TestItemsReachJobsAsText(t *testing.T) {
	w := newWorld(t)
	const items = "two words\n$(touch pasted)\n'; touch pasted; '\n"
	w.write("items", items)
	equal(t, "from a file", w.shell(`muster run -k --each-line items -c 'echo "$MUSTER_ITEM"'`), items)
	equal(t, "from stdin", w.shell(`muster run -k --each-line - -c 'echo "$MUSTER_ITEM"' < items`), items)
	equal(t, "an item was run", w.exists("pasted"), false)
}

func TestAFailedDependencyCancelsWhatFollowsUntilItIsRetried(t *testing.T) {
	w := newWorld(t)
	w.serve(fourSlots)
	first := w.submit("-c", until("go")+"; test -e mended")
	second := w.submit("--after", first, "--", "touch", "ran")
	cleanup := w.submit("--after-any", first, "-c", "echo cleaned >> cleanups")
	equal(t, "reason", w.job(second).Reason, events.ReasonDependency)
	equal(t, "waiting for", ask[events.Why](w, "why", second).WaitingFor.String(), first)

	w.write("go", "")
	w.exits(1, "wait", second)
	w.muster("wait", cleanup)
	equal(t, "cause", w.job(second).Cause, events.CauseDependencyFailed)
	equal(t, "it ran", w.exists("ran"), false)

	w.write("mended", "")
	again := w.muster("retry", first)
	equal(t, "the new IDs", strings.Fields(again), []string{"4", "5"})
	w.muster("wait", again)
	equal(t, "it ran", w.exists("ran"), true)
	equal(t, "cleanups", w.read("cleanups"), "cleaned\n")
}

func TestWhatFailedInARunIsRetriedWithNoDispatcher(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "first\n")
	failed := w.run("-f", w.write("flow.yaml", `
- {name: copy, items: [a.txt, b.txt], command: 'echo >> runs; cp $MUSTER_ITEM $MUSTER_ITEM.copy'}
- {name: gather, after: copy, command: cat *.copy}
`)).exits(1).stderr.String()
	contains(t, failed, "1 succeeded, 1 failed, 1 cancelled", "job 2 (copy [b.txt]) failed: exit code 1")
	contains(t, w.exits(1, "retry", "2").stderr.String(), "--run")

	w.write("b.txt", "second\n")
	_, advice, _ := strings.Cut(failed, "To run only what failed: ")
	equal(t, "stdout", w.shell(advice), "first\nsecond\n")
	equal(t, "copies tried", len(w.read("runs")), 3)
}
