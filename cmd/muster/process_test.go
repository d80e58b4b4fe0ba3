package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// process is a command that a test started.
type process struct {
	w              *world
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
}

// transcript is what a process has printed so far.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(text)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// command prepares a program to run in the world, in a process group of its own as at a shell's prompt.
func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

func (w *world) spawn(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{w: w, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	w.check(cmd.Start())
	w.processes = append(w.processes, p)
	go func() {
		// The exit status is read from cmd.ProcessState.
		_ = cmd.Wait()
		close(p.done)
	}()
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit status, which is -1 after a signal.
func (p *process) wait() int {
	p.w.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.w.t.Fatalf("%q did not end; its stderr:\n%s", p.cmd.Args, &p.stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits waits for p, which must end with the given status.
func (p *process) exits(status int) *process {
	p.w.t.Helper()
	if got := p.wait(); got != status {
		p.w.t.Fatalf("%q exited with %d, want %d\nstdout:\n%s\nstderr:\n%s", p.cmd.Args, got, status, &p.stdout, &p.stderr)
	}
	return p
}

// signal reaches p's whole process group, as a key at the terminal does.
func (p *process) signal(sig syscall.Signal) {
	p.w.t.Helper()
	p.w.check(syscall.Kill(-p.cmd.Process.Pid, sig))
}

// kill ends p alone with SIGKILL.
func (p *process) kill() {
	if !p.ended() {
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

// says waits until p has printed text on stdout or stderr.
func (p *process) says(text string) {
	p.w.t.Helper()
	p.w.eventually("it prints "+strconv.Quote(text), func() bool {
		ended := p.ended()
		said := strings.Contains(p.stdout.String(), text) || strings.Contains(p.stderr.String(), text)
		if ended && !said {
			p.w.t.Fatalf("%q ended without printing %q\nstdout:\n%s\nstderr:\n%s", p.cmd.Args, text, &p.stdout, &p.stderr)
		}
		return said
	})
}

// alive reports whether a process exists and is not a zombie.
func alive(pid string) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return err == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
}

// residents lists the processes that run the world's own link to the binary, or
// work in its folder. Where there is no /proc it finds none.
func (w *world) residents() (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		program, _ := os.Readlink(folder + "/exe")
		dir, _ := os.Readlink(folder + "/cwd")
		if program == w.path("bin/muster") || strings.HasPrefix(dir+"/", w.dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(folder))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (w *world) tearDown() {
	defer w.sweep()
	if d := w.dispatcher; d != nil && w.t.Failed() {
		w.t.Logf("the dispatcher's log:\n%s", &d.stderr)
		status, _ := w.command(w.path("bin/muster"), "replay", "--limit", "20").CombinedOutput()
		w.t.Logf("the status:\n%s", status)
	} else if d != nil && !d.ended() {
		w.muster("stop", "--all")
		d.exits(0)
	}
}

// sweep ends what the test started, and fails it for a process that stays or a data race in one.
func (w *world) sweep() {
	for _, p := range w.processes {
		p.kill()
	}
	for deadline := time.Now().Add(patience); !w.t.Failed() && len(w.residents()) > 0; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Errorf("processes %v were left behind", w.residents())
		}
	}
	for _, pid := range w.residents() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	reports, _ := filepath.Glob(w.path("race.*"))
	for _, report := range reports {
		w.t.Error(w.read(filepath.Base(report)))
	}
}
