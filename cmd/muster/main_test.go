package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// binary is a copy of the test binary named muster, under which name it is the real command.
var binary string

func TestMain(m *testing.M) {
	self, err := os.Executable()
	if err == nil && filepath.Base(self) == "muster" {
		main()
	}
	if err == nil {
		err = runTests(m, self)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "setting up the tests:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M, self string) error {
	dir, err := os.MkdirTemp("", "muster-bin-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	binary = filepath.Join(dir, "muster")
	if err := os.WriteFile(binary, program, 0o755); err != nil {
		return err
	}
	// The tests mostly wait for other processes, so more run at once than there are CPUs.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	// Under nohup or a script's &, the tests' processes would inherit these signals as ignored.
	// A signal that is caught here has its default action in them.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	m.Run()
	return nil
}
