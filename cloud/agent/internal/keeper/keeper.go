package keeper

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/muster/muster/cloud/agent/internal/frame"
	"github.com/muster/muster/cloud/agent/internal/proc"
	"github.com/muster/muster/cloud/agent/internal/spool"
	"github.com/muster/muster/events/wire"
)

// Keeper is the agent's handle on a keeper. Stop may be called at any time,
// and the other methods by one goroutine at a time.
type Keeper struct {
	process *exec.Cmd
	notes   *os.File
	reader  *bufio.Reader
	environ *Environ

	writing sync.Mutex
	orders  *os.File
}

// Start starts a keeper. It holds presence open for as long as it lives, so a
// lock on that file tells a later agent when all keepers are gone.
func Start(output spool.Dir, lastWords string, presence *os.File) (*Keeper, error) {
	self, err := proc.Self()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	notes, theirNotes, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	defer theirNotes.Close()
	process := &exec.Cmd{
		Path: self,
		Args: []string{"muster", subcommand, string(output), lastWords},
		// The race detector would otherwise sleep for a second at exit.
		Env:        []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"},
		Dir:        "/",
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{theirOrders, theirNotes, presence},
		// A session of its own keeps the terminal's signals from it and its jobs.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := proc.StartDrowsy(process.Start); err != nil {
		return nil, errors.Join(fmt.Errorf("starting a keeper process: %w", err), orders.Close(), notes.Close())
	}
	return &Keeper{process: process, orders: orders, notes: notes, reader: bufio.NewReader(notes)}, nil
}

// Begin hands a task to an idle keeper. After an error the task has not begun.
func (k *Keeper) Begin(task *Task, environ *Environ) error {
	o := order{Task: task}
	if environ != k.environ {
		o.Environ, k.environ = environ, environ
	}
	return k.send(&o)
}

// Stop asks for a task to be ended. It does nothing to any other task.
func (k *Keeper) Stop(stop wire.Stop) {
	_ = k.send(&order{Stop: &stop}) // Next reports a keeper that is gone.
}

func (k *Keeper) send(o *order) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	_, err := frame.Write(k.orders, o)
	return err
}

// Next waits for the next note on the task. After an error the keeper is
// gone, and its task's processes may not be.
func (k *Keeper) Next() (Note, error) {
	var note Note
	err := frame.Read(k.reader, &note)
	return note, err
}

// Close ends a keeper that is idle or gone, and says how it ended.
func (k *Keeper) Close() string {
	_ = k.process.Process.Kill() // It may be dead already.
	_ = k.process.Wait()         // ProcessState says what the error would.
	_, _ = k.orders.Close(), k.notes.Close()
	return k.process.ProcessState.String()
}

// LastWords returns the last notes of the keepers whose agent died.
func LastWords(dir string) (map[wire.Ticket]Note, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	notes := map[wire.Ticket]Note{}
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		// A keeper that was killed while writing has said nothing.
		if note := new(Note); frame.Read(file, note) == nil {
			notes[note.Ticket] = *note
		}
		_ = file.Close()
	}
	return notes, nil
}
