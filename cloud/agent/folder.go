package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/cloud/agent/internal/spool"
)

// folder is a state folder that this agent has to itself.
type folder struct {
	path string
	lock *flock.Flock
	// presence is locked for as long as this agent or one of its keepers lives.
	presence *os.File
}

func (f *folder) records() string   { return filepath.Join(f.path, "records") }
func (f *folder) output() spool.Dir { return spool.Dir(filepath.Join(f.path, "output")) }
func (f *folder) lastWords() string { return filepath.Join(f.path, "last-words") }
func (f *folder) work() string      { return filepath.Join(f.path, "work") }

// openFolder locks a state folder, and waits until the last agent's keepers
// have ended their attempts.
func openFolder(ctx context.Context, path string) (*folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, lock: flock.New(filepath.Join(path, "agent.lock"))}
	if err := f.open(ctx); err != nil {
		f.close()
		return nil, fmt.Errorf("opening the state folder %s: %w", path, err)
	}
	return f, nil
}

func (f *folder) open(ctx context.Context) error {
	for _, dir := range []string{string(f.output()), f.lastWords(), f.work()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	// The lock of an agent that was just killed takes a moment to go.
	const retryEvery, patience = 2 * time.Millisecond, time.Second
	brief, cancel := context.WithTimeoutCause(ctx, patience, ErrBusy)
	defer cancel()
	if locked, err := f.lock.TryLockContext(brief, retryEvery); !locked {
		if brief.Err() != nil {
			return context.Cause(brief)
		}
		return err
	}
	var err error
	if f.presence, err = os.OpenFile(filepath.Join(f.path, "keepers.lock"), os.O_RDONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	for {
		if err := syscall.Flock(int(f.presence.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if !pause(ctx, retryEvery) {
			return fmt.Errorf("waiting for the last agent's jobs to end: %w", context.Cause(ctx))
		}
	}
}

// close lets go of the folder. Closing a lock has nothing to report.
func (f *folder) close() {
	_, _ = f.presence.Close(), f.lock.Close()
}

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
