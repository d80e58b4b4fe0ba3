package journal

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

var pin = flag.String("pin", "", "write a fixture of the current format to this new folder, such as testdata/format2")

// Each folder in testdata holds what fill stored under one format: a data folder,
// its backup, and its digest. They are never rewritten.
func TestEveryPinnedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *pin != "" {
		writeFixture(t, *pin)
	}
	fixtures, err := filepath.Glob("testdata/format*")
	check(t, err)
	equal(t, "fixtures exist", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		text, err := os.ReadFile(filepath.Join(fixture, "digest"))
		check(t, err)
		var head Checkpoint
		check(t, head.UnmarshalText(text))
		dir, restored := t.TempDir(), t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "data"))))
		wantSnapshot(t, open(t, dir), 0, 250, "state")
		_, err = Restore(t.Context(), filepath.Join(fixture, "backup.tar"), bus.Target{Data: restored}, 1)
		check(t, err)
		for _, dir := range []string{dir, restored} {
			j := open(t, dir)
			wantSampleHistory(t, j, head)
			data, err := j.Submission(t.Context(), "jobs")
			check(t, err)
			equal(t, "submission", string(data), "secret")
			j, _ = serve(t, dir)
			grow(t, j, head.Seq+10)
		}
	}
}

func writeFixture(t *testing.T, fixture string) {
	t.Helper()
	dir := t.TempDir()
	j, stop := serve(t, dir)
	check(t, j.LimitOutput(t.Context(), events.OutputLimits{}))
	head := fill(t, j)
	stop()
	backup, _ := backUp(t, dir)
	data := filepath.Join(fixture, "data")
	for _, stream := range []string{events.Stream, outputStream, submissionStream, archiveBucket.stream(), snapshotBucket.stream(), metaTable.stream()} {
		check(t, copyStream(t.Context(), streamDir(dir, stream), streamDir(data, stream)))
	}
	check(t, copyFile(filepath.Join(dir, tailFile), filepath.Join(data, tailFile)))
	check(t, copyFile(backup, filepath.Join(fixture, "backup.tar")))
	check(t, os.WriteFile(filepath.Join(fixture, "digest"), []byte(head.String()), 0o600))
}
