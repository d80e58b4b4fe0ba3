package main

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/events"
)

func TestARunningJobOutlivesTheDispatcher(t *testing.T) {
	for name, end := range map[string]func(*world, *process){
		"killed":      func(_ *world, d *process) { d.kill() },
		"stopped":     func(w *world, d *process) { w.muster("stop"); d.exits(0) },
		"interrupted": func(_ *world, d *process) { d.signal(syscall.SIGINT); d.exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			d := w.serve(oneSlot)
			id := w.submit("-c", "echo ran >> runs; echo before; "+until("go")+"; echo after")
			behind := w.submit("--", "true")
			early := w.start("wait", id, behind)
			w.awaitLine("runs")
			end(w, d)
			late := w.start("wait", id)
			late.says("Waiting for a dispatcher")
			w.serve(oneSlot)
			w.write("go", "")
			early.exits(0)
			late.exits(0)
			equal(t, "runs", w.read("runs"), "ran\n")
			equal(t, "output", w.muster("logs", id), "before\nafter\n")
			w.muster("replay", "--verify")
		})
	}
}

func TestALocalAgentExitsAndDeliversItsResultLater(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the agent is found through /proc")
	}
	w := newWorld(t)
	d := w.serve(oneSlot)
	id := w.submit("-c", "echo ran >> runs; "+until("go")+"; echo done; exit 7")
	w.awaitLine("runs")
	d.kill()
	w.write("go", "")
	w.eventually("the agent exits", func() bool { return len(w.residents()) == 0 })
	w.serve(oneSlot)
	w.exits(1, "wait", id)
	equal(t, "exit code", w.job(id).ExitCode, new(7))
	equal(t, "output", w.muster("logs", id), "done\n")
	equal(t, "runs", w.read("runs"), "ran\n")
}

func TestOneDispatcherToADataFolder(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	contains(t, w.exits(1, "serve", "--listen", freeAddress(t), "--http", freeAddress(t)).stderr.String(), w.path("data"))
	contains(t, w.exits(1, "serve", "--data", "other", "--listen", w.listen, "--http", "").stderr.String(), "in use", "--listen")
	w.muster("run", "true")
}

func TestStopAllEndsEveryJobAndInstance(t *testing.T) {
	w := newWorld(t)
	d := w.serve(oneSlot)
	w.submit("--array", "1-3", "-c", "echo $$ > pid; sleep 600")
	pid := w.awaitLine("pid")
	w.muster("stop", "--all")
	equal(t, "the job's process lives", alive(pid), false)
	d.exits(0)
	equal(t, "counts", w.status().Counts, events.Counts{Cancelled: 3})
	equal(t, "instances that are gone", len(w.events("--type", "instance.gone")), 1)
}

func TestHangupRereadsTheConfiguration(t *testing.T) {
	w := newWorld(t)
	d := w.serve(oneSlot)
	id := w.submit("--cpus", "4", "true")
	w.write("muster.yaml", "max_instances: many\n")
	d.signal(syscall.SIGHUP)
	d.says("not reloaded")
	contains(t, d.stderr.String(), "muster.yaml:1: max_instances")
	equal(t, "configurations after a refusal", len(w.events("--type", "cluster.configured")), 1)
	w.write("muster.yaml", fourSlots)
	d.signal(syscall.SIGHUP)
	w.muster("wait", id)
	equal(t, "configurations", len(w.events("--type", "cluster.configured")), 2)
}

func TestAnOperatorHoldsKillsAndReportsOverload(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.muster("run", "true")
	w.muster("instances", "hold", "i-1")
	equal(t, "mode", ask[events.Fleet](w, "instances").Instances[0].Mode, events.ModeHold)
	id := w.submit("-c", `echo $MUSTER_INSTANCE >> places; test $MUSTER_ATTEMPT = 2 || sleep 600`)
	equal(t, "state while held", w.job(id).State, events.Queued)
	w.muster("instances", "run", "i-1")
	w.awaitLine("places")
	w.muster("overload", "the store answers 503")
	equal(t, "limits", len(w.events("--type", "cluster.limited")), 1)
	w.muster("instances", "kill", "i-1")
	w.muster("wait", id)
	equal(t, "places", strings.Fields(w.read("places")), []string{"i-1", "i-2"})
	w.muster("instances", "drain", "i-2")
	w.eventually("the fleet is empty", func() bool { return len(ask[events.Fleet](w, "instances").Instances) == 0 })
	w.exits(1, "instances", "hold", "i-99")
}

func TestStopAllSaysWhatItWaitsFor(t *testing.T) {
	w := newWorld(t)
	d := w.serve("timeouts: {kill: 10m}\n")
	w.submit("-c", "trap '' TERM; echo > begun; "+until("go"))
	w.awaitLine("begun")
	stop := w.start("stop", "--all")
	stop.says("its jobs are ending")
	w.write("go", "")
	stop.exits(0)
	d.exits(0)
}

func TestTheEmbeddedBusIsClosedByDefault(t *testing.T) {
	need(t, "nats")
	w := newWorld(t)
	w.serve(oneSlot)
	w.muster("run", "true")
	equal(t, "what others can open", w.shell("find data -maxdepth 0 -perm -005; find data -name '*credential*' -type f ! -perm 600"), "")
	stranger := w.spawn(w.command("nats", "--server", w.listen, "req", "muster.api.submit", `{"command":"true"}`))
	contains(t, strings.ToLower(stranger.exits(1).stderr.String()), "authorization")

	before := w.status().Seq
	for _, subject := range []string{"muster.events.job.1.failed", "muster.commit.job.1.failed"} {
		p := w.spawn(w.command("sh", "-c", `eval "$(muster env)"; exec nats pub `+subject+" forged"))
		p.wait()
		contains(t, strings.ToLower(p.stderr.String()), "permissions violation")
	}
	equal(t, "the log's end", w.status().Seq, before)
}
