package journal

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
	"github.com/muster/muster/events/wire"
)

// serve runs the embedded bus on a data folder, as a dispatcher does.
func serve(t *testing.T, dir string) (j *Journal, stop func()) {
	t.Helper()
	b, err := bus.Open(t.Context(), bus.Options{Data: dir})
	check(t, err)
	stop = sync.OnceFunc(func() {
		if j != nil {
			check(t, j.Close())
		}
		b.Close()
	})
	t.Cleanup(stop)
	j, err = Create(t.Context(), b.Conn(), Options{Dir: dir, Output: events.DefaultConfig().Output})
	check(t, err)
	return j, stop
}

func open(t *testing.T, data string) *Journal {
	t.Helper()
	j, err := Open(t.Context(), bus.Target{Data: data}, nil)
	check(t, err)
	t.Cleanup(func() { check(t, j.Close()) })
	return j
}

// fill stores 300 events, 200 of them archived, and a little of everything else.
func fill(t *testing.T, j *Journal) Checkpoint {
	t.Helper()
	head := grow(t, j, 300)
	archive(t, j, 100)
	saveSnapshot(t, j, 250, "state")
	check(t, j.PutSubmission(t.Context(), "jobs", []byte("secret")))
	check(t, j.StoreOutput(t.Context(), []wire.Chunk{chunk(7, 1, false, 0, "out"), chunk(7, 1, true, 0, "err"), chunk(290, 1, false, 0, "late")}))
	return head
}

func sampleFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	j, stop := serve(t, dir)
	fill(t, j)
	stop()
	return dir
}

// wantSampleHistory checks for what fill stored, in a log that ends at head.
func wantSampleHistory(t *testing.T, j *Journal, head Checkpoint) {
	t.Helper()
	wantSample(t, j.Read(t.Context(), 1, 0), 1, head.Seq)
	verified, err := j.Verify(t.Context(), nil)
	check(t, err)
	equal(t, "head", verified, head)
	list, err := j.Job(t.Context(), 7)
	check(t, err)
	equal(t, "events of job 7", len(list), 3)
	wantOutput(t, j, 7, 1, "out", "err")
}

func TestFolderReadsTheSameServedOrNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j, stop := serve(t, dir)
	head := fill(t, j)
	live := open(t, dir)
	equal(t, "live", live.Live(), true)
	wantSampleHistory(t, live, head)
	wantSnapshot(t, live, 0, 250, "state")
	stop()
	_, err := live.Extent(t.Context())
	wantError(t, err, ErrUnavailable)

	before := files(t, dir)
	first, second := open(t, dir), open(t, dir)
	equal(t, "live", first.Live(), false)
	wantSampleHistory(t, first, head)
	wantSnapshot(t, first, 0, 250, "state")
	equal(t, "folder is unchanged", maps.Equal(files(t, dir), before), true)

	j, _ = serve(t, dir) // with both readers still open
	grow(t, j, 310)
	wantSampleHistory(t, second, head)
}

func TestFolderWithNoLog(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "absent")
	_, err := Open(t.Context(), bus.Target{Data: dir}, nil)
	wantError(t, err, ErrNoLog)
	_, err = os.Stat(dir)
	wantError(t, err, os.ErrNotExist)
}

func TestWrittenFolderIsAnOrdinaryLog(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	check(t, WriteFolder(t.Context(), dir, sample(1, 1200)))
	wantError(t, WriteFolder(t.Context(), dir, sample(1, 1)), ErrNotEmpty)
	wantSample(t, open(t, dir).Read(t.Context(), 1, 0), 1, 1200)
	j, _ := serve(t, dir)
	equal(t, "head", grow(t, j, 1210).Seq, 1210)
}

func TestDamagedBlockIsNamedAndLeftAsEvidence(t *testing.T) {
	at := func(block []byte, seq uint64) int { return bytes.LastIndex(block, []byte(nameAt(seq))) }
	flip := func(seq uint64) func([]byte) []byte {
		return func(block []byte) []byte { block[at(block, seq)] ^= 1; return block }
	}
	for name, c := range map[string]struct {
		edit func([]byte) []byte
		seq  uint64
	}{
		"bit in the first event": {flip(1), 1},
		"bit in the middle":      {flip(40), 40},
		"bit in the last event":  {flip(100), 100},
		"cut tail":               {func(block []byte) []byte { return block[:at(block, 71)] }, 71},
		"emptied":                {func([]byte) []byte { return nil }, 1},
	} {
		for _, crashed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", crashed ", crashed), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				check(t, WriteFolder(t.Context(), dir, sample(1, 100)))
				msgs := filepath.Join(streamDir(dir, events.Stream), "msgs")
				block, err := os.ReadFile(filepath.Join(msgs, "1.blk"))
				check(t, err)
				check(t, os.WriteFile(filepath.Join(msgs, "1.blk"), c.edit(block), 0o600))
				if crashed {
					check(t, os.Remove(filepath.Join(msgs, "index.db")))
				}
				before := files(t, dir)

				last, err := readSample(t, open(t, dir).Read(t.Context(), 1, 0), 1)
				wantDamage(t, err, c.seq, "")
				equal(t, "last event read", last, c.seq-1)
				equal(t, "folder is unchanged", maps.Equal(files(t, dir), before), true)

				_, err = open(t, dir).Job(t.Context(), jobAt(c.seq))
				wantDamage(t, err, c.seq, "")

				j, _ := serve(t, dir)
				_, err = readSample(t, j.Read(t.Context(), 1, 0), 1)
				wantDamage(t, err, c.seq, "")
				if c.seq < 71 && !crashed {
					return // The server trusts its index, so only reading the event finds this.
				}
				_, err = j.Writer(t.Context(), extent(t, j).Last)
				wantDamage(t, err, c.seq, "")
			})
		}
	}
}

func TestDamagedTailMarkIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, WriteFolder(t.Context(), dir, sample(1, 10)))
	path := filepath.Join(dir, tailFile)
	line, err := os.ReadFile(path)
	check(t, err)
	line[19] ^= 1
	check(t, os.WriteFile(path, line, 0o600))
	if _, err := Open(t.Context(), bus.Target{Data: dir}, nil); err == nil || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want an error that names %s", err, path)
	}
	check(t, os.Remove(path))
	wantSample(t, open(t, dir).Read(t.Context(), 1, 0), 1, 10)
}

func TestCopiesOfKilledReadersAreCleared(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	inUse, remove, err := scratchDir()
	check(t, err)
	abandoned := inUse + "0"
	check(t, os.Mkdir(abandoned, 0o700))
	for _, dir := range []string{inUse, abandoned} {
		check(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
	}
	_, removeNext, err := scratchDir()
	check(t, err)
	check(t, removeNext())
	left, err := filepath.Glob(filepath.Join(os.TempDir(), "*"))
	check(t, err)
	equal(t, "left", strings.Join(left, " "), inUse)
	check(t, remove())
}
