package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantDamage(t testing.TB, err error, seq uint64, words string) {
	t.Helper()
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || damage.Seq != seq || !strings.Contains(damage.Problem, words) {
		t.Fatalf("got error %v, want damage at %d that says %q", err, seq, words)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// startServer runs a NATS server with default limits, as an external one has.
func startServer(t testing.TB, o *server.Options) *server.Server {
	t.Helper()
	o.Host, o.JetStream, o.NoSigs, o.NoLog = "127.0.0.1", true, true, true
	if o.Port == 0 {
		o.Port = server.RANDOM_PORT
	}
	if o.StoreDir == "" {
		o.StoreDir = t.TempDir()
	}
	s, err := server.NewServer(o.Clone())
	check(t, err)
	s.Start()
	t.Cleanup(func() { stopServer(s) })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func stopServer(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

func connect(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.Timeout(time.Minute))
	nc, err := nats.Connect(url, options...)
	check(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func create(t testing.TB, nc *nats.Conn, o Options) *Journal {
	t.Helper()
	j, err := Create(t.Context(), nc, o)
	check(t, err)
	t.Cleanup(func() { check(t, j.Close()) })
	return j
}

// fresh is an empty journal on a server of its own.
func fresh(t *testing.T) *Journal {
	t.Helper()
	t.Parallel()
	return create(t, connect(t, startServer(t, &server.Options{}).ClientURL()), Options{})
}

func writer(t testing.TB, j *Journal) *Writer {
	t.Helper()
	w, err := j.Writer(t.Context(), extent(t, j).Last)
	check(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func extent(t testing.TB, j *Journal) Extent {
	t.Helper()
	e, err := j.Extent(t.Context())
	check(t, err)
	return e
}

// The sample log's event n is about job jobAt(n), at timeAt(n).
func jobAt(seq uint64) events.JobID { return events.JobID(seq/3 + 1) }
func timeAt(seq uint64) events.Time { return events.Time(1e18 + seq/2*1e9) }
func nameAt(seq uint64) string      { return fmt.Sprintf("sample-%06d", seq) }

func sample(first, last uint64) (list []events.Event) {
	for seq := first; seq <= last; seq++ {
		e := new(events.JobAdded)
		e.Job, e.Name = jobAt(seq), nameAt(seq)
		events.Stamp(e, seq, timeAt(seq))
		list = append(list, e)
	}
	return list
}

// grow appends the sample log up to last.
func grow(t testing.TB, j *Journal, last uint64) Checkpoint {
	t.Helper()
	w := writer(t, j)
	check(t, w.Append(t.Context(), sample(w.Head().Seq+1, last)))
	check(t, w.Close())
	return w.Head()
}

// readSample checks that log yields the sample from first on, and returns the
// last event that it yields and its error.
func readSample(t testing.TB, log iter.Seq2[events.Event, error], first uint64) (last uint64, err error) {
	t.Helper()
	last = first - 1
	for e, err := range log {
		if err != nil {
			return last, err
		}
		last++
		if added, ok := e.(*events.JobAdded); !ok || added.Seq != last || added.Name != nameAt(last) {
			t.Fatalf("got %+v, want event %d of the sample", e, last)
		}
	}
	return last, nil
}

func wantSample(t testing.TB, log iter.Seq2[events.Event, error], first, last uint64) {
	t.Helper()
	got, err := readSample(t, log, first)
	check(t, err)
	equal(t, "last event", got, last)
}

// until ends log after an event.
func until(log iter.Seq2[events.Event, error], last uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for e, err := range log {
			if !yield(e, err) || err != nil || e.Head().Seq == last {
				return
			}
		}
	}
}

// archive leaves hot events in the stream, without adding to the sample.
func archive(t testing.TB, j *Journal, hot uint64) {
	t.Helper()
	check(t, j.Archive(t.Context(), events.History{HotEvents: hot}, func(context.Context, uint64, uint64) error { return nil }))
}

// files maps the paths under dir to their contents.
func files(t testing.TB, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		found[path] = string(data)
		return err
	}))
	return found
}

// warnings collects what a journal logs.
type warnings struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *warnings) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *warnings) logger() *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) }

func (w *warnings) want(t testing.TB, words string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !strings.Contains(w.text.String(), words) {
		t.Fatalf("no warning says %q: %s", words, &w.text)
	}
}
