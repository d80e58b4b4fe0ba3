package cgroup

import (
	"os"
	"path/filepath"
	"syscall"
)

// Enclose calls start, which must start a process with attr, so that the
// process is in the group from its first instruction. It returns start's error
// or its own. The caller must be locked to a thread other than the main one.
func (g Group) Enclose(attr *syscall.SysProcAttr, start func() error) error {
	if g.V2 {
		dir, err := os.Open(g.Dir)
		if err != nil {
			return err
		}
		defer dir.Close()
		attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
		return start()
	}
	// Version 1 can only have the child inherit the group, so this thread visits it.
	if err := g.write("tasks", "0"); err != nil {
		return err
	}
	err := start()
	// A thread left behind costs only the group's removal, which the agent repeats.
	_ = Group{Dir: filepath.Dir(g.Dir)}.write("tasks", "0")
	return err
}
