package journal

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

func backUpThrough(t *testing.T, source bus.Target, through uint64) (string, Manifest) {
	t.Helper()
	var data bytes.Buffer
	manifest, err := Backup(t.Context(), source, &data, through, nil)
	check(t, err)
	file := filepath.Join(t.TempDir(), "backup.tar")
	check(t, os.WriteFile(file, data.Bytes(), 0o600))
	return file, manifest
}

func backUp(t *testing.T, dir string) (string, Manifest) {
	t.Helper()
	return backUpThrough(t, bus.Target{Data: dir}, 0)
}

func wantPaused(t *testing.T, j *Journal, want bool) {
	t.Helper()
	paused, err := j.Paused(t.Context())
	check(t, err)
	equal(t, "paused", paused, want)
}

func TestBackupReadsOnItsOwnAndRestores(t *testing.T) {
	t.Parallel()
	original := t.TempDir()
	j, stop := serve(t, original)
	head := fill(t, j)
	wantPaused(t, j, false)
	file, manifest := backUp(t, original)
	equal(t, "manifest", manifest, Manifest{Head: head, Time: timeAt(300), FirstHot: 201, Submissions: 1, OutputBytes: 10})
	wantSampleHistory(t, open(t, file), head)
	stop()
	_, err := Restore(t.Context(), file, bus.Target{Data: original}, 1)
	wantError(t, err, ErrNotEmpty)

	dir := filepath.Join(t.TempDir(), "restored")
	_, err = Restore(t.Context(), file, bus.Target{Data: dir}, 1)
	check(t, err)
	j, _ = serve(t, dir)
	wantSampleHistory(t, j, head)
	equal(t, "first hot event", extent(t, j).FirstHot, 201)
	data, err := j.Submission(t.Context(), "jobs")
	check(t, err)
	equal(t, "submission", string(data), "secret")
	wantPaused(t, j, true)
	check(t, j.Resume(t.Context()))
	wantPaused(t, j, false)
	grow(t, j, 400)
	archive(t, j, 10)
	wantSample(t, j.Read(t.Context(), 1, 0), 1, 400)
}

func TestBackupThroughTheLastWholeEventSavesACutLog(t *testing.T) {
	t.Parallel()
	dir := sampleFolder(t)
	path := filepath.Join(streamDir(dir, events.Stream), "msgs", "1.blk")
	block, err := os.ReadFile(path)
	check(t, err)
	check(t, os.Truncate(path, int64(bytes.LastIndex(block, []byte(nameAt(281))))))
	_, err = Backup(t.Context(), bus.Target{Data: dir}, io.Discard, 0, nil)
	wantDamage(t, err, 281, "")
	equal(t, "says what to do", strings.Contains(err.Error(), "muster backup --through 280"), true)

	file, manifest := backUpThrough(t, bus.Target{Data: dir}, 280)
	restored := t.TempDir()
	_, err = Restore(t.Context(), file, bus.Target{Data: restored}, 1)
	check(t, err)
	j, _ := serve(t, restored)
	wantSampleHistory(t, j, manifest.Head)
	wantOutput(t, j, 290, 1, "", "") // its attempt was assigned after the cut
	grow(t, j, 290)
}

func TestDamagedBackupRestoresNothing(t *testing.T) {
	t.Parallel()
	file, _ := backUp(t, sampleFolder(t))
	whole, err := os.ReadFile(file)
	check(t, err)
	unsealed, _, _ := bytes.Cut(whole, []byte(backupSeal))
	flip := func(marker string, offset int) []byte {
		data := bytes.Clone(whole)
		data[bytes.Index(data, []byte(marker))+offset] ^= 1
		return data
	}
	for name, data := range map[string][]byte{
		"empty": nil, "text": []byte("hello"), "cut": whole[:len(whole)/2], "no manifest": unsealed,
		"log": flip("log/", 600), "submission": flip("secret", 0), "output": flip("output/", 530), "manifest": flip(`"first_hot": `, 15),
	} {
		check(t, os.WriteFile(file, data, 0o600))
		dir := filepath.Join(t.TempDir(), "restored")
		if _, err := Restore(t.Context(), file, bus.Target{Data: dir}, 1); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("%s: restoring gave %v", name, err)
		}
		_, err := os.Stat(dir)
		wantError(t, err, os.ErrNotExist)
		if _, err := Open(t.Context(), bus.Target{Data: file}, nil); err == nil {
			t.Errorf("%s: the backup opened", name)
		}
	}
}

func TestUnfinishedRestoreKeepsDispatchersOutUntilRunAgain(t *testing.T) {
	j := fresh(t)
	file, manifest := backUp(t, sampleFolder(t))
	check(t, j.beginRestore(t.Context()))
	check(t, j.createStreams(t.Context(), manifest.FirstHot, events.OutputLimits{}))
	check(t, j.load(t.Context(), file, manifest.FirstHot, entrySegment))
	if _, err := Create(t.Context(), j.nc, Options{}); err == nil || !strings.Contains(err.Error(), "muster restore") {
		t.Fatalf("a dispatcher got %v", err)
	}
	_, err := Restore(t.Context(), file, bus.Target{Server: j.nc.ConnectedUrl()}, 1)
	check(t, err)
	wantSampleHistory(t, create(t, j.nc, Options{}), manifest.Head)
	_, err = Restore(t.Context(), file, bus.Target{Server: j.nc.ConnectedUrl()}, 1)
	wantError(t, err, ErrNotEmpty)
}
