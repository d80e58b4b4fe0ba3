package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func TestStatusNowAndThenComesFromTheLog(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	first := w.submit("--", "sleep", "600")
	w.awaitState(first, events.Running)
	second, third := w.submit("--", "true"), w.submit("--", "true")
	then := w.muster("status", "--json")
	at := fmt.Sprint(w.status().Seq)
	job := w.job(second)
	equal(t, "reason", job.Reason, events.ReasonClusterAtCapacity)
	equal(t, "position", job.Position, 1)
	contains(t, w.muster("why", third), "queue position 2", "max_instances = 1", "job 2", "cluster_at_capacity", "so far", "What to do")
	contains(t, w.muster("instances"), "i-1", "one", "ready", "1/1")

	w.muster("cancel", first)
	w.muster("wait", second, third)
	equal(t, "replay at a sequence", w.muster("replay", "--at", at, "--json"), then)
	log := w.events("--until", at)
	equal(t, "replay at a time", w.muster("replay", "--at", log[len(log)-1].Time, "--json"), then)
	equal(t, "replay long ago", ask[events.Status](w, "replay", "--at", "2d ago").Counts, events.Counts{})
	equal(t, "why then", ask[events.Why](w, "why", third, "--at", at).Position, 2)
	equal(t, "why now", ask[events.Why](w, "why", third).State, events.Succeeded)
	contains(t, w.exits(1, "replay", "--at", "99999").stderr.String(), "ends at")
	w.muster("replay", "--verify")
}

func TestReadingCommandsNeedNoDispatcher(t *testing.T) {
	w := newWorld(t)
	d := w.serve(fourSlots)
	w.submit("-f", w.write("jobs.txt", "echo fine\necho bad >&2; exit 1\n"))
	w.exits(1, "wait", "--all")
	live := w.status().Jobs
	w.muster("stop", "--all")
	d.exits(0)

	equal(t, "jobs", w.status().Jobs, live)
	equal(t, "replay", w.muster("replay"), w.muster("status"))
	equal(t, "why", ask[events.Why](w, "why", "2").ExitCode, new(1))
	equal(t, "logs", w.muster("logs", "1"), "fine\n")
	equal(t, "logs that follow", w.exits(0, "logs", "-f", "2").stderr.String(), "bad\n")
	equal(t, "events", len(w.events("--type", "job.failed")), 1)
	equal(t, "instances", len(ask[events.Fleet](w, "instances").Instances), 0)
	w.muster("wait", "1")
	contains(t, w.exits(1, "wait", "--all").stderr.String(), "job 2 ")
	for _, command := range []string{"status", "why", "logs", "wait"} {
		contains(t, w.exits(1, command, "999").stderr.String(), "999")
	}
	contains(t, w.exits(1, "submit", "true").stderr.String(), "muster serve")
}

func TestAListLongerThanOneAnswerIsReadFromTheLog(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	const n = events.MaxStatusJobs + 100
	w.submit("--priority", "0", "--array", fmt.Sprint("1-", n), "true")
	w.eventually("all are added", func() bool { return len(w.status("--limit", "0").Jobs) == n })
	equal(t, "jobs up to a limit", len(w.status("--limit", fmt.Sprint(n-1)).Jobs), n-1)
	equal(t, "named jobs", len(w.status(fmt.Sprint("1-", n)).Jobs), n)
	contains(t, w.muster("status"), "Showing 100; --limit 0 lists all.")
	equal(t, "stderr on a closed pipe", w.shell("muster events 2> errors | head -1 > first; cat errors"), "")
	contains(t, w.read("first"), "cluster created")
}

func TestEventsAreFilteredAndFollowed(t *testing.T) {
	w := newWorld(t)
	w.serve(fourSlots)
	w.muster("run", "--array", "1-3", "true")
	count := func(args ...string) int { return len(w.events(args...)) }
	equal(t, "of a type", count("--type", "job.succeeded"), 3)
	equal(t, "of short types", count("--type", "added,succeeded", "--job", "2-3"), 4)
	equal(t, "of a group", count("--type", "job"), 15)
	equal(t, "of a submission", count("--submission", "1", "--type", "job.*"), 15)
	equal(t, "between sequences", count("--since", "2", "--until", "4"), 3)
	equal(t, "of a job between times", count("--job", "1", "--since", "1h ago", "--until", "now"), 5)
	equal(t, "before the log", count("--until", "2001-01-01T00:00:00Z"), 0)

	p := w.start("events", "--follow", "--type", "job.succeeded")
	p.says("job 3 succeeded")
	w.submit("true")
	p.says("job 4 succeeded")
	equal(t, "lines", strings.Count(p.stdout.String(), "\n"), 4)
}

func TestStatusWatchesTheQueue(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	p := w.start("status", "--watch")
	p.says("No jobs yet")
	w.submit("--name", "watched", "true")
	p.says("1 job: 1 succeeded")
}

func TestTheNatsCLISubmitsAndInspects(t *testing.T) {
	need(t, "nats")
	w := newWorld(t)
	w.serve(fourSlots)
	const env = `eval "$(muster env)"; `
	headers := w.spawn(w.command("sh", "-c", env+`exec nats sub 'muster.events.job.*.succeeded' --count 1 --headers-only`))
	headers.says("Subscribing")
	contains(t, w.shell(env+`nats req muster.api.submit '{"command":["echo","hi"]}'`), `{"submission":1,"first":1,"count":1}`)
	contains(t, headers.exits(0).stdout.String(), "muster.events.job.1.succeeded", "Muster-Summary: job 1 succeeded")
	contains(t, w.shell(env+"nats stream info MUSTER && nats micro ls"), "muster.events.>", "muster")
	contains(t, w.shell(env+"nats stream get MUSTER 1 --translate 'muster decode'"), `{"v":1,"type":"cluster.created"`)
}

func TestAKeptDigestProvesTheLogLater(t *testing.T) {
	w := newWorld(t)
	w.muster("run", "true")
	_, kept, _ := strings.Cut(w.muster("replay", "--verify"), "Digest: ")
	w.muster("run", "true")
	contains(t, w.muster("replay", "--verify", "--digest", kept), "The log is whole", "The kept digest")

	w.muster("run", "--data", "other", "--array", "1-3", "true")
	seq, _, _ := strings.Cut(kept, ":")
	contains(t, w.exits(1, "replay", "--data", "other", "--verify", "--digest", kept).stderr.String(), seq)
}
