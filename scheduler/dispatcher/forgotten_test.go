package dispatcher

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
	"github.com/muster/muster/projector"
)

// awaitArchived waits until an event has left the stream.
func (r *rig) awaitArchived(seq uint64) {
	r.t.Helper()
	r.eventually("the event is archived", func() bool { return must(r.term().journal.Extent(r.ctx))(r.t).FirstHot > seq })
}

func TestJobsThatHaveLeftMemoryAndTheStreamStayAnswerable(t *testing.T) {
	t.Parallel()
	r := newFolder(t, twoSlots+"history: {hot_events: 10}\n")
	r.options.emptyState = func() *projector.State { return projector.NewRemembering(20) }
	r.start()
	r.Client = r.connect("")
	flag := filepath.Join(t.TempDir(), "flag")
	good, bad, dependent, untagged := sh("echo good"), sh(`echo $WORD; test -e "$FLAG"`), sh("echo dependent"), sh("false")
	bad.Env, dependent.After = map[string]string{"WORD": "bad", "FLAG": flag}, []string{"2"}
	good.Tags, bad.Tags, good.Key = []string{"old"}, []string{"old"}, "good"
	r.submit(good, bad)
	r.submit(dependent, untagged)
	r.wait(all)
	old := events.StatusQuery{Selector: only(1, 2, 3)}
	status, why := must(r.Status(r.ctx, old))(t), must(r.Why(r.ctx, 2))(t)

	filler := array("1-30")
	filler.Priority = new(0)
	r.submit(filler)
	must(r.Cancel(r.ctx, all))(t)
	r.wait(all)
	r.awaitArchived(status.Seq)
	check(t, r.d.view(r.ctx, func(s *projector.State) { equal(t, "job 4 is in memory", s.Job(4) != nil, false) }))

	equal(t, "status", must(r.Status(r.ctx, old))(t).Jobs, status.Jobs)
	equal(t, "why", must(r.Why(r.ctx, 2))(t).JobStatus, why.JobStatus)
	equal(t, "output", r.output(client.OutputQuery{Job: 2, Follow: true}), "bad\n")
	for _, sel := range []events.Selector{only(1, 2), {Submission: 1}, {Tag: "old"}} {
		equal(t, "wait for "+sel.String(), r.wait(sel), events.Counts{Succeeded: 1, Failed: 1})
	}
	equal(t, "a known key's job", r.submit(good).First, 1)

	next := uint64(1)
	for e, err := range r.Subscribe(r.ctx, next) {
		check(t, err)
		equal(t, "sequence", e.Head().Seq, next)
		if next++; e.Kind() == (&events.ClusterArchived{}).Kind() && e.(*events.ClusterArchived).Last >= status.Seq {
			break
		}
	}

	for _, sel := range []events.Selector{{Tag: "old"}, only(2), {Submission: 1}, {Tag: "old", Submission: 1}} {
		again := must(r.Retry(r.ctx, sel))(t)
		equal(t, "retry of "+sel.String(), r.wait(events.Selector{Jobs: again.IDs()}), events.Counts{Failed: 1, Cancelled: 1})
		equal(t, "its output", r.output(client.OutputQuery{Job: again.First}), "bad\n")
	}
	check(t, os.WriteFile(flag, nil, 0o600))
	equal(t, "once mended", r.wait(events.Selector{Submission: must(r.Retry(r.ctx, only(2)))(t).Submission}), events.Counts{Succeeded: 2})
	for _, sel := range []events.Selector{only(2), {Tag: "other"}, {Parent: 1}, {Tag: "old", Submission: 2}} {
		equal(t, "retry of "+sel.String(), codeOf(r.Retry(r.ctx, sel)), events.CodeConflict)
	}

	for id, want := range map[string]events.Counts{"1": {Succeeded: 1}, "2": {Cancelled: 1}} {
		late := sh("true")
		late.After = []string{id}
		equal(t, "a job after "+id, r.wait(only(r.submit(late).First)), want)
	}
}
