package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 && os.Getenv("CI") != "" {
		t.Fatal("CI needs root")
	} else if os.Geteuid() != 0 {
		t.Skip("this needs root")
	}
}

// machine is a network namespace, held by a process that does nothing.
type machine struct {
	w   *world
	pid string
}

func (w *world) newMachine() machine {
	holder := w.spawn(w.command("unshare", "--net", "sh", "-c", "ip link set lo up && echo ready && exec sleep 3600"))
	holder.says("ready")
	return machine{w, fmt.Sprint(holder.cmd.Process.Pid)}
}

// start runs a shell line on the machine.
func (m machine) start(line string) *process {
	return m.w.spawn(m.w.command("nsenter", "--net", "--target", m.pid, "sh", "-ec", line))
}

func (m machine) run(line string) string {
	m.w.t.Helper()
	return strings.TrimSpace(m.start(line).exits(0).stdout.String())
}

func TestHostsRideOutAPartitionOrAreReplacedAndReturn(t *testing.T) {
	needRoot(t)
	for _, program := range []string{"ip", "unshare", "nsenter"} {
		need(t, program)
	}
	if out, err := exec.Command("unshare", "--net", "true").CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this needs the right to make network namespaces: %s", out)
	}
	w := newWorld(t)
	head, hosts := w.newMachine(), map[string]machine{"a": w.newMachine(), "b": w.newMachine()}
	head.run("ip link add lan type bridge; ip address add 10.0.0.1/24 dev lan; ip link set lan up")
	for i, name := range []string{"a", "b"} {
		head.run(fmt.Sprintf("ip link add to-%s type veth peer name eth0 netns %s; ip link set to-%[1]s master lan up", name, hosts[name].pid))
		hosts[name].run(fmt.Sprintf("ip address add 10.0.0.%d/24 dev eth0; ip link set eth0 up", i+2))
	}
	// A host that is taken off the bridge sees no error: its packets vanish.
	cut, heal := "ip link set to-a nomaster", "ip link set to-a master lan"
	w.write("muster.yaml", hostsOnly)
	dispatcher := head.start("exec muster serve --listen 10.0.0.1:4222 --config muster.yaml")
	head.run("until muster credentials join >join.txt 2>/dev/null; do kill -0 " + fmt.Sprint(dispatcher.cmd.Process.Pid) + "; sleep 0.1; done")
	join := func(name string) {
		line := fmt.Sprintf("export MUSTER_DATA=$PWD/%s; exec %s --name %[1]s --cpus 1", name, strings.TrimSpace(w.read("join.txt")))
		hosts[name].start(line).says("reporting to the dispatcher")
	}
	join("a")

	job := head.run("muster submit -- sh -c 'echo ran >> runs; " + until("go") + "; echo done; echo > ended'")
	w.awaitLine("runs")
	head.run(cut)
	w.write("go", "")
	w.awaitLine("ended")
	head.run(heal)
	equal(t, "output after a short partition", head.run("muster wait "+job+" >&2; muster logs "+job), "done")
	equal(t, "runs", w.read("runs"), "ran\n")

	job = head.run("muster submit -- sh -c 'echo $$ > pid.$MUSTER_INSTANCE; [ $MUSTER_INSTANCE = b ] || exec sleep 600'")
	stale := w.awaitLine("pid.a")
	head.run(cut)
	join("b")
	w.write("muster.yaml", "driver: none\nbackoff: {initial: 50ms}\ntimeouts: {silent: 4s}\n")
	head.run("muster reload; muster wait " + job)
	equal(t, "the stale attempt is alive during the partition", alive(stale), true)
	head.run(heal)
	w.eventually("the host is back", func() bool {
		var fleet events.Fleet
		w.check(json.Unmarshal([]byte(head.run("muster instances --json")), &fleet))
		return slices.ContainsFunc(fleet.Instances, func(i events.InstanceStatus) bool { return i.ID == "a" })
	})
	equal(t, "the stale attempt is alive once its host is back", alive(stale), false)
	head.run("muster replay --verify; muster stop --all")
	dispatcher.exits(0)
}
