package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/events"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

// Configurations that do not depend on the size of the machine.
const (
	oneSlot   = "max_instances: 1\ninstance_types: [{name: one, cpus: 1, memory: 1G}]\n" + quickly
	fourSlots = "max_instances: 1\ninstance_types: [{name: four, cpus: 4, memory: 8G}]\n" + quickly
	quickly   = "backoff: {initial: 50ms, max: 1s}\ntimeouts: {kill: 300ms}\n"
)

// world is one test's scratch folder, with a data folder inside it and the
// muster command on its PATH.
type world struct {
	t   *testing.T
	dir string
	env []string
	// listen and http are the addresses that serve uses.
	listen, http string
	processes    []*process
	dispatcher   *process
}

// newWorld makes t parallel. When t ends, its dispatcher and fleet are stopped,
// and any process that is left fails it.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{t: t, dir: dir, listen: freeAddress(t), http: freeAddress(t)}
	w.check(err)
	w.check(os.Mkdir(w.path("bin"), 0o755))
	w.check(os.Link(binary, w.path("bin/muster")))
	w.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "MUSTER_") || strings.HasPrefix(entry, "NATS_") || strings.HasPrefix(entry, "AWS_")
	})
	w.setenv("PATH", w.path("bin")+":"+os.Getenv("PATH"))
	w.setenv("MUSTER_DATA", w.path("data"))
	w.setenv("XDG_CONFIG_HOME", w.path("config"))
	w.setenv("XDG_CACHE_HOME", w.path("cache"))
	w.setenv("AWS_EC2_METADATA_DISABLED", "true")
	w.setenv("GORACE", "atexit_sleep_ms=0 log_path="+w.path("race"))
	t.Cleanup(w.tearDown)
	return w
}

// nextPort stays below the ports that the kernel gives to outgoing connections.
var nextPort atomic.Int32

var firstPort = 20000 + rand.Int32N(10000)

func freeAddress(t *testing.T) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+nextPort.Add(1))
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

// need skips a test whose outside part is missing, except in CI, where that is a failure.
func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s: %v", program, err)
	} else if err != nil {
		t.Skipf("%s is not installed", program)
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) setenv(key, value string) { w.env = append(w.env, key+"="+value) }

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// write creates a file and returns its name.
func (w *world) write(name, content string) string {
	w.t.Helper()
	w.check(os.WriteFile(w.path(name), []byte(content), 0o644))
	return name
}

// read returns a file's content, which is empty if it does not exist.
func (w *world) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		w.check(err)
	}
	return string(content)
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

// until is a shell command that waits for the test to write a file.
func until(name string) string { return "until [ -e " + name + " ]; do sleep 0.05; done" }

func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitLine waits until a job has written a whole line to a file, and returns the file's content.
func (w *world) awaitLine(name string) string {
	w.t.Helper()
	w.eventually(name+" is written", func() bool { return strings.HasSuffix(w.read(name), "\n") })
	return strings.TrimSpace(w.read(name))
}

// muster runs a command that must succeed, and returns its stdout.
func (w *world) muster(args ...string) string {
	w.t.Helper()
	return w.exits(0, args...).stdout.String()
}

// exits runs a command that must end with the given status.
func (w *world) exits(status int, args ...string) *process {
	w.t.Helper()
	return w.start(args...).exits(status)
}

// start runs a muster command in the background.
func (w *world) start(args ...string) *process {
	w.t.Helper()
	return w.spawn(w.command(w.path("bin/muster"), args...))
}

// shell runs a script that must succeed, and returns its stdout.
func (w *world) shell(script string) string {
	w.t.Helper()
	return w.spawn(w.command("sh", "-ec", script)).exits(0).stdout.String()
}

// serve starts the dispatcher with a configuration, and waits until it is healthy.
func (w *world) serve(config string, args ...string) *process {
	w.t.Helper()
	p := w.start(append([]string{"serve", "--listen", w.listen, "--http", w.http, "--config", w.write("muster.yaml", config)}, args...)...)
	w.dispatcher = p
	w.eventually("the dispatcher is healthy", func() bool {
		if p.ended() {
			w.t.Fatalf("serve ended: %s", &p.stderr)
		}
		answer, err := direct.Get("http://" + w.http + "/healthz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	return p
}

// direct is an HTTP client that uses no proxy.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}

// submit returns what submit prints: one ID, or several on lines of their own.
func (w *world) submit(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.muster(append([]string{"submit"}, args...)...))
}

// ask runs a command with --json and decodes its answer.
func ask[T any](w *world, args ...string) (answer T) {
	w.t.Helper()
	w.check(json.Unmarshal([]byte(w.muster(append(args, "--json")...)), &answer))
	return answer
}

func (w *world) status(args ...string) events.Status {
	w.t.Helper()
	return ask[events.Status](w, append([]string{"status"}, args...)...)
}

func (w *world) job(id string) events.JobStatus {
	w.t.Helper()
	return w.status(id).Jobs[0]
}

func (w *world) awaitState(id string, state events.State) {
	w.t.Helper()
	w.eventually("job "+id+" is "+string(state), func() bool { return w.job(id).State == state })
}

// logged is the fields of an event that tests look at.
type logged struct {
	Seq      uint64       `json:"seq"`
	Time     string       `json:"time"`
	Type     string       `json:"type"`
	Job      events.JobID `json:"job"`
	Cause    events.Cause `json:"cause"`
	Instance string       `json:"instance"`
}

// events runs the events command.
func (w *world) events(args ...string) (log []logged) {
	w.t.Helper()
	for line := range strings.Lines(w.muster(append([]string{"events", "--json"}, args...)...)) {
		var e logged
		w.check(json.Unmarshal([]byte(line), &e))
		log = append(log, e)
	}
	return log
}

// story is the types of a job's events without "job.", apart by spaces.
func (w *world) story(id string) string {
	w.t.Helper()
	var types []string
	for _, e := range w.events("--job", id) {
		types = append(types, strings.TrimPrefix(e.Type, "job."))
	}
	return strings.Join(types, " ")
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}
