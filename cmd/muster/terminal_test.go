package main

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// onTerminal runs a shell command on a terminal of 72 columns.
func (w *world) onTerminal(line string) *process {
	w.t.Helper()
	if runtime.GOOS != "linux" {
		w.t.Skip("it needs util-linux's script")
	}
	need(w.t, "script")
	cmd := w.command("script", "-qec", "stty cols 72 rows 24; "+line, "/dev/null")
	cmd.Env = slices.Concat(cmd.Env, []string{"TERM=xterm", "NO_COLOR=", "SHELL=/bin/sh"})
	return w.spawn(cmd)
}

func TestATerminalGetsABarColourAndTablesThatFit(t *testing.T) {
	w := newWorld(t)
	w.serve(fourSlots)
	p := w.onTerminal("muster run -f " + w.write("jobs.txt", "true\n"+until("go")+"; echo "+strings.Repeat("long", 30)+"\n"))
	p.says("(1/2)")
	w.write("go", "")
	contains(t, p.exits(0).stdout.String(), "\r\x1b[Klonglong", "\x1b[32m2 succeeded")

	table := w.onTerminal("NO_COLOR=1 muster status").exits(0).stdout.String()
	contains(t, table, "…")
	for line := range strings.SplitSeq(table, "\r\n") {
		if utf8.RuneCountInString(line) > 72 || strings.Contains(line, "\x1b") {
			t.Errorf("too wide, or in colour: %q", line)
		}
	}
}

func TestWatchRedrawsATerminalInPlace(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.submit("--priority", "0", "--array", "1-40", "true")
	p := w.onTerminal("exec muster status --watch")
	p.says("Showing 19;")
	w.muster("cancel", "--all")
	p.says("40 cancelled")
	for frame := range strings.SplitSeq(p.stdout.String(), "\x1b[H") {
		if lines := strings.Count(frame, "\n"); lines >= 24 {
			t.Errorf("a frame of %d lines scrolls:\n%s", lines, frame)
		}
	}
}
