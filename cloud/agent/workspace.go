package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/events"
)

// sharedWork holds the workspaces of jobs that run as another user, who cannot
// enter the state folder. Unlike /tmp it is on disk.
const sharedWork = "/var/tmp"

// workspace is a folder of the files that an attempt needs. It is "" for one that needs none.
type workspace string

func (w workspace) scratch() string { return filepath.Join(string(w), "scratch") }
func (w workspace) script() string  { return filepath.Join(string(w), "script") }
func (w workspace) bin() string     { return filepath.Join(string(w), "bin") }

func (a *agent) makeWorkspace(t *attempt, s *setup) (workspace, error) {
	if s.Dir != events.Scratch && s.Script == "" && !t.order.Supervisor {
		return "", nil
	}
	dir, err := os.MkdirTemp(a.work, attemptName(a.mark, t.Ticket)+"-")
	if err == nil {
		if err = a.furnish(workspace(dir), s, t.order.Supervisor); err == nil {
			return workspace(dir), nil
		}
		a.removeWorkspace(workspace(dir))
	}
	return "", fmt.Errorf("making the job's files: %w", err)
}

// furnish fills a workspace. The folder itself keeps others out, so what is in
// it can be open to whichever user a container has.
func (a *agent) furnish(w workspace, s *setup, supervisor bool) error {
	var errs []error
	if s.Dir == events.Scratch {
		mode := fs.FileMode(0o755)
		if s.Image != "" {
			mode = 0o777
		}
		errs = append(errs, os.Mkdir(w.scratch(), mode), os.Chmod(w.scratch(), mode), a.handOver(w.scratch()))
	}
	if s.Script != "" {
		errs = append(errs, os.WriteFile(w.script(), []byte(s.Script), 0o600), os.Chmod(w.script(), 0o755))
	}
	if supervisor {
		self, err := os.Executable()
		errs = append(errs, err, os.Mkdir(w.bin(), 0o700), os.Symlink(self, filepath.Join(w.bin(), "muster")), a.handOver(w.bin()))
	}
	// The job's user may enter but not rearrange it, so the paths that an engine mounts stay what they are.
	if a.user != nil {
		errs = append(errs, os.Chown(string(w), 0, int(a.user.ids.Gid)), os.Chmod(string(w), 0o710))
	}
	return errors.Join(errs...)
}

func (a *agent) handOver(path string) error {
	if a.user == nil {
		return nil
	}
	return os.Lchown(path, int(a.user.ids.Uid), int(a.user.ids.Gid))
}

func (a *agent) removeWorkspace(w workspace) {
	if w == "" {
		return
	}
	if err := removeTree(string(w)); err != nil {
		a.log.Warn("could not remove a job's scratch folder", "error", err)
	}
}

// removeTree also removes folders that a job made read-only.
func removeTree(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll says what is still in the way.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// longestArgument is what Linux allows one argument of a program.
const longestArgument = 128<<10 - 1

// fitShellLine hands sh a line that is too long for one argument in pieces, which it joins again.
func fitShellLine(command []string) []string {
	if len(command) != 3 || command[0] != "sh" || command[1] != "-c" || len(command[2]) <= longestArgument {
		return command
	}
	fitted := []string{"sh", "-c", `eval "set --; `, "sh"}
	for piece := range slices.Chunk([]byte(command[2]), longestArgument) {
		fitted[2] += fmt.Sprintf("${%d}", len(fitted)-3)
		fitted = append(fitted, string(piece))
	}
	fitted[2] += `"`
	return fitted
}

// commandOf is an attempt's command, given where its script is. A script is
// handed to its interpreter as the kernel would, so it also runs from a disk
// that is mounted noexec.
func commandOf(t *attempt, s *setup, scriptPath string) ([]string, error) {
	if s.Script == "" {
		if len(t.order.Command) == 0 || t.order.Command[0] == "" {
			return nil, errors.New("the job has no command")
		}
		return fitShellLine(t.order.Command), nil
	}
	line, _, _ := strings.Cut(s.Script, "\n")
	line, named := strings.CutPrefix(line, "#!")
	if line = strings.TrimSpace(line); !named || line == "" {
		return nil, errors.New(`the script's first line does not name an interpreter, as "#!/bin/sh" does`)
	}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return []string{line[:i], strings.TrimSpace(line[i:]), scriptPath}, nil
	}
	return []string{line, scriptPath}, nil
}
