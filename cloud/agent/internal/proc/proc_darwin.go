package proc

import (
	"bytes"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Self is the path that runs this program.
func Self() (string, error) { return os.Executable() }

// AdoptOrphans does nothing: macOS hands every orphan to launchd.
func AdoptOrphans() error { return nil }

// GroupOutlives reports whether a process group that the caller started still
// has members although the caller has no children.
func GroupOutlives(group int) bool { return syscall.Kill(-group, 0) == nil }

// DieWithParent does nothing: macOS has no such request.
func DieWithParent(*syscall.SysProcAttr) {}

// StartDrowsy calls start: macOS has no coarse timers to ask for.
func StartDrowsy(start func() error) error { return start() }

// Rouse does nothing.
func Rouse() {}

// ExitFD returns -1: macOS has no descriptor for a process.
func ExitFD(int) int { return -1 }

// Pipe returns the reading and the writing end of a pipe that closes on exec.
// No other goroutine may start a process meanwhile.
func Pipe() (ends [2]int, err error) {
	if err = unix.Pipe(ends[:]); err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}

// BootID changes whenever the machine starts.
func BootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func list() ([]Process, error) {
	const zombie = 5
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var all []Process
	for i := range table {
		if p := &table[i]; p.Proc.P_stat != zombie && p.Proc.P_pid > 0 {
			all = append(all, Process{PID: int(p.Proc.P_pid), Parent: int(p.Eproc.Ppid), Group: int(p.Eproc.Pgid)})
		}
	}
	return all, nil
}

func marked(pid int, mark string) bool {
	argsAndEnviron, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(argsAndEnviron, []byte("\x00"+mark))
}
