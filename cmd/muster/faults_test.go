package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

// killAt kills the dispatcher as soon as it has committed an event with this subject. The
// function that it returns waits for that.
func (w *world) killAt(subject string) (await func()) {
	w.t.Helper()
	conn, d := w.plainConn(), w.dispatcher
	sub, err := conn.Subscribe(events.SubjectPrefix+subject, func(*nats.Msg) { _ = d.cmd.Process.Kill() })
	w.check(err)
	w.check(sub.AutoUnsubscribe(1))
	w.check(conn.Flush())
	return func() { d.exits(-1) }
}

// manyJobs is more than the scheduler adds or cancels in one turn.
const manyJobs = 6000

func TestASubmissionAndItsCancellationHoldAcrossCrashes(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	crash := w.killAt("cluster.submitted")
	submit := w.start("submit", "--tag", "sweep", "--array", fmt.Sprint("1-", manyJobs), "-c", "echo $$ > pid; sleep 600")
	crash()
	t.Logf("%d jobs were added before the crash", w.status().Counts.Live())

	// The client sends its request again, and that adds nothing.
	w.serve(oneSlot)
	ids := strings.Fields(submit.exits(0).stdout.String())
	equal(t, "the first ID, and the last", []string{ids[0], ids[len(ids)-1]}, []string{"1", fmt.Sprint(manyJobs)})
	pid := w.awaitLine("pid")
	other := w.submit("--priority", "1", "true")
	equal(t, "the next ID", other, fmt.Sprint(manyJobs+1))

	crash = w.killAt("cluster.cancelling")
	cancel := w.start("cancel", "--tag", "sweep")
	crash()
	// Nothing asks again, so the log alone carries the cancellation.
	cancel.kill()
	w.serve(oneSlot)
	w.exits(1, "wait", "--tag", "sweep")
	equal(t, "the running job's process lives", alive(pid), false)
	w.muster("wait", other)
	equal(t, "counts", ask[events.Status](w, "replay", "--verify").Counts, events.Counts{Cancelled: manyJobs, Succeeded: 1})
	log := w.events("--type", "cluster.cancelling,job.assigned")
	equal(t, "the events before the last assignment", log[len(log)-2].Type, "cluster.cancelling")
	equal(t, "the last assignment's job", log[len(log)-1].Job, manyJobs+1)
}

// mountSmallDisk puts the data folder on a file system of 16 MiB.
func (w *world) mountSmallDisk() {
	w.t.Helper()
	if (runtime.GOOS != "linux" || os.Geteuid() != 0) && os.Getenv("CI") == "" {
		w.t.Skip("needs root on Linux, to mount a small tmpfs")
	}
	w.shell("mkdir data; mount -t tmpfs -o size=16m,mode=700 tmpfs data")
	w.t.Cleanup(func() {
		defer w.shell("umount -l data")
		w.tearDown()
	})
}

func TestAFullDiskRefusesSubmissionsAndLetsJobsEnd(t *testing.T) {
	w := newWorld(t)
	w.mountSmallDisk()
	w.serve(oneSlot)
	running := w.submit("--key", "first", "-c", "echo before; echo ran >> runs; "+until("go")+"; echo after")
	w.awaitLine("runs")
	doomed := w.submit("--priority", "0", "true")
	contains(t, w.exits(1, "submit", "--array", "1-100000", "true").stderr.String(), "no space left")

	w.shell("cat /dev/zero > data/filler || true")
	contains(t, w.exits(1, "submit", "true").stderr.String(), "no space left", w.path("data"), "free some space")
	equal(t, "a known key's job", w.submit("--key", "first", "true"), running)
	w.write("go", "")
	w.muster("wait", running)
	contains(t, w.exits(1, "submit", "true").stderr.String(), "no space left")

	// With the reserve taken too nothing can be committed, and the log answers.
	w.shell("cat /dev/zero >> data/filler || true")
	contains(t, w.exits(1, "cancel", doomed).stderr.String(), "no space left", "may have taken effect")
	equal(t, "state while nothing is committed", w.job(doomed).State, events.Queued)

	w.check(os.Remove(w.path("data/filler")))
	w.eventually("it commits again", func() bool { return w.start("cancel", doomed).wait() == 0 })
	equal(t, "output afterwards", w.muster("run", "echo", "again"), "again\n")
	equal(t, "runs", w.read("runs"), "ran\n")
	equal(t, "counts", ask[events.Status](w, "replay", "--verify").Counts, events.Counts{Succeeded: 2, Cancelled: 1})
}

func TestStoppedSubscribersAndAFloodOfStatusDoNotStallScheduling(t *testing.T) {
	need(t, "nats")
	w := newWorld(t)
	w.serve(fourSlots)
	follower := w.start("events", "--follow")
	follower.says("cluster created")
	follower.signal(syscall.SIGSTOP)
	w.hold(500)
	plain := w.spawn(w.command("sh", "-c", `eval "$(muster env)"; exec nats sub 'muster.events.>'`))
	plain.says("Subscribing")
	plain.signal(syscall.SIGSTOP)
	// These events are more than a socket holds.
	w.submit("--priority", "0", "--array", "1-16", "-f", w.write("long.txt", "echo "+strings.Repeat("x", 1e6)))

	var flood sync.WaitGroup
	defer flood.Wait()
	conn := w.plainConn()
	defer conn.Close()
	for range 50 {
		flood.Go(func() {
			for !conn.IsClosed() {
				_, _ = conn.Request(events.VerbStatus.Subject(), nil, patience)
			}
		})
	}
	w.eventually("the flood is answered", func() bool { return conn.Stats().InMsgs > 0 })
	w.muster("wait", "--submission", fmt.Sprint(ask[events.Receipt](w, "submit", "--array", "1-20", "--command", "true").Submission))
	conn.Close()

	follower.signal(syscall.SIGCONT)
	follower.says("job 536 succeeded")
}
