package main

import (
	"os"
	"testing"
)

func TestBackupIsReadableAndRestoresPaused(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	done := w.submit("--", "echo", "kept")
	w.muster("wait", done)
	held := w.submit("--priority", "0", "--env", "WORD=stored", "--", "sh", "-c", "echo $WORD")
	contains(t, w.muster("backup", "history.tar"), "5 bytes of output", "digest ")
	contains(t, w.exits(2, "backup", "history.tar").stderr.String(), "--force")
	info, err := os.Stat(w.path("history.tar"))
	w.check(err)
	equal(t, "mode", info.Mode().Perm(), 0o600)
	w.muster("stop", "--all")

	w.muster("replay", "--verify", "--data", "history.tar")
	equal(t, "output in the backup", w.muster("logs", done, "--data", "history.tar"), "kept\n")
	contains(t, w.exits(1, "restore", "history.tar").stderr.String(), "empty data folder")

	w.setenv("MUSTER_DATA", w.path("restored"))
	contains(t, w.muster("restore", "history.tar"), "paused")
	w.serve(oneSlot)
	w.muster("update", held, "--priority", "500")
	equal(t, "attempts while paused", w.job(held).Attempts, 0)
	w.muster("resume")
	w.muster("wait", held)
	equal(t, "attempts, with none spent on the backup's instance", w.job(held).Attempts, 1)
	equal(t, "output after the restore", w.muster("logs", held), "stored\n")
	w.muster("replay", "--verify")
}

func TestFailedBackupLeavesNoFile(t *testing.T) {
	w := newWorld(t)
	contains(t, w.exits(1, "backup", "history.tar").stderr.String(), "no Muster log")
	equal(t, "files", w.shell("ls -A | grep history || true"), "")
	w.write("notes.txt", "hello")
	contains(t, w.exits(2, "restore", "notes.txt").stderr.String(), "muster backup")
}
