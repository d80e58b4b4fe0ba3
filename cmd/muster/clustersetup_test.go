package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

// digest verifies a log, and returns its digest.
func (w *world) digest(args ...string) string {
	w.t.Helper()
	said := w.muster(append([]string{"replay", "--verify"}, args...)...)
	digest := regexp.MustCompile(`\d+:[0-9a-f]{64}`).FindString(said)
	if digest == "" {
		w.t.Fatalf("no digest in:\n%s", said)
	}
	return digest
}

func TestServeWaitsForItsClusterAndGivesItRoles(t *testing.T) {
	c := newCluster(newWorld(t))
	careless, prepare := c.servers[2], c.servers[2].prepare
	c.write("nats/careless.conf", strings.Replace(c.read("nats/nats-server.conf"), "sync_interval: always", "", 1))
	careless.prepare = func() *exec.Cmd {
		cmd := prepare()
		cmd.Args = append(cmd.Args, "-c", "nats/careless.conf")
		return cmd
	}
	d := c.addDispatcher(clustered)
	d.says("waiting for the NATS cluster")
	c.launch(c.servers...)
	c.logIn()
	warnings := regexp.MustCompile(`.*fsync.*`).FindAllString(d.log(), -1)
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], "server="+careless.name) {
		t.Errorf("want one warning, about %s, got %q", careless.name, warnings)
	}

	as := map[string]string{}
	for _, role := range []string{"reader", "submitter"} {
		as[role] = "--credential=" + strings.TrimSpace(c.muster("credentials", "issue", "a-"+role, "--role", role))
	}
	id := c.submit(as["submitter"], "true")
	equal(t, "counts", c.status(as["reader"]).Counts, events.Counts{Queued: 1})
	contains(t, c.muster("events", "--json", "--job", id, as["reader"]), `"a-submitter"`)
	contains(t, c.exits(1, "submit", as["reader"], "true").stderr.String(), "submitter")
	contains(t, c.exits(1, "stop", as["submitter"]).stderr.String(), "admin")
	c.muster("credentials", "revoke", "a-reader")
	contains(t, c.exits(1, "status", as["reader"]).stderr.String(), "revoked")
	c.setenv("MUSTER_CREDENTIAL", "")
	contains(t, c.exits(1, "status").stderr.String(), "needs a credential")
}

func TestAHistoryMovesOntoAClusterAndBack(t *testing.T) {
	const archiving = "history: {hot_events: 20}\n"
	c := newCluster(newWorld(t))
	c.launch(c.servers...)
	d := c.serve(fourSlots + archiving)
	c.muster("run", "--array", "1-12", "-c", "echo embedded $MUSTER_INDEX")
	held := c.submit("--priority", "0", "--env", "WORD=stored", "-c", "echo $WORD")
	c.eventually("events are archived", func() bool { return len(c.events("--type", "cluster.archived")) > 0 })
	c.muster("stop")
	d.exits(0)
	embedded, log := c.digest(), c.muster("events", "--json")
	contains(t, c.muster("backup", "embedded.tar"), embedded)

	asDispatcher := []string{"--server", c.urls("operator"), "--credential", "muster.key"}
	contains(t, c.muster(append([]string{"restore", "embedded.tar", "--replicas", "3"}, asDispatcher...)...), embedded)
	c.addDispatcher(clustered + archiving)
	c.logIn()
	c.digest("--digest", embedded)
	equal(t, "the cluster's log begins with the folder's", strings.HasPrefix(c.muster("events", "--json"), log), true)
	c.muster("resume")
	c.addHost()
	c.muster("update", held, "--priority", "500")
	c.muster("wait", held)
	c.muster("stop")
	c.dispatchers[0].exits(0)

	backup := c.muster(append([]string{"backup", "cluster.tar"}, asDispatcher...)...)
	c.setenv("MUSTER_SERVER", "")
	c.setenv("MUSTER_CREDENTIAL", "")
	c.muster("restore", "cluster.tar", "--data", "back")
	contains(t, backup, c.digest("--data", "back", "--digest", embedded))
	equal(t, "output", c.muster("logs", "1", held, "--data", "back"), "embedded 1\nstored\n")

	// The first dispatcher ends the instance that it left.
	c.serve(fourSlots)
}
