// Package records is what an agent remembers across its own death: which
// tickets it has taken, and how far each attempt got.
//
// They are one file that is appended to and now and then rewritten. Appends
// are not synced, since the kernel keeps them for any process that dies. So
// records that were left open are trusted only until the machine restarts.
package records

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cloud/agent/internal/frame"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

const (
	format = 1
	// rewriteAfter is how much is appended before the file is rewritten.
	rewriteAfter = 1 << 20
)

// Header is what holds for all of the records.
type Header struct {
	Format int `json:"format"`
	// Mark is on everything that the agent leaves outside its folder. It never changes.
	Mark        string `json:"mark"`
	Incarnation string `json:"incarnation"`
	Cluster     string `json:"cluster,omitempty"`
	// Boot is the boot ID under which the records are open, and empty once they are closed.
	Boot string `json:"boot,omitempty"`
	// Cgroup and Work are the folders in which attempts' cgroups and files are made.
	Cgroup string `json:"cgroup,omitempty"`
	Work   string `json:"work,omitempty"`
}

// Attempt is one that was taken and whose end is not yet acknowledged.
type Attempt struct {
	wire.Ref
	// Begun is recorded before anything of the attempt runs.
	Begun     bool       `json:"begun,omitempty"`
	Container *Container `json:"container,omitempty"`
	End       *End       `json:"end,omitempty"`
}

// Container is what it takes to adopt an attempt's container.
type Container struct {
	Slot        wire.Ticket     `json:"slot"`
	Memory      events.Bytes    `json:"memory,omitempty"`
	GPUs        []string        `json:"gpus,omitempty"`
	TimeLimit   events.Duration `json:"time_limit,omitempty"`
	KillAfter   events.Duration `json:"kill_after"`
	OutputLimit events.Bytes    `json:"output_limit"`
	// Stopped is why the agent began to stop it.
	Stopped events.Cause `json:"stopped,omitempty"`
}

// End is how an attempt ended.
type End struct {
	Started  bool          `json:"started,omitempty"`
	Cause    events.Cause  `json:"cause"`
	ExitCode *int          `json:"exit_code,omitempty"`
	Message  string        `json:"message,omitempty"`
	Runtime  time.Duration `json:"runtime,omitempty"`
}

// change is one entry of the file.
type change struct {
	Header  *Header       `json:"header,omitempty"`
	Through wire.Ticket   `json:"through,omitempty"`
	Put     []Attempt     `json:"put,omitempty"`
	Forget  []wire.Ticket `json:"forget,omitempty"`
}

// Records is not safe for concurrent use. A change that could not be written
// still holds in memory, and is written with the next one.
type Records struct {
	path     string
	header   Header
	through  wire.Ticket
	attempts map[wire.Ticket]Attempt
	// trusted says that no change can have been lost before Load.
	trusted bool
	// file is nil when the next change must rewrite it.
	file     *os.File
	appended int
}

// Load reads the records at path, or begins new ones. It writes nothing.
func Load(path, boot string) (*Records, error) {
	r := &Records{path: path, attempts: map[wire.Ticket]Attempt{}}
	switch err := r.read(); {
	case errors.Is(err, io.EOF):
		r.trusted = r.header.Boot == "" || r.header.Boot == boot
	case errors.Is(err, io.ErrUnexpectedEOF):
		// A write that was cut short was not acted on.
		r.trusted = r.header.Boot == boot
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, frame.ErrDamaged):
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if r.header.Format > format {
		return nil, fmt.Errorf("%s was %w: upgrade this one", path, events.ErrNewerFormat)
	}
	if r.header.Mark == "" {
		r.header, r.trusted = Header{Format: format, Mark: randomName()}, false
	}
	if !r.trusted {
		r.header.Incarnation = randomName()
	}
	return r, nil
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

func (r *Records) read() error {
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	for reader := bufio.NewReader(file); ; {
		var c change
		if err := frame.Read(reader, &c); err != nil {
			return err
		}
		r.apply(&c)
	}
}

// Trusted reports whether the records were whole when they were loaded. If
// not, any attempt may have begun, and the incarnation is new.
func (r *Records) Trusted() bool { return r.trusted }

// Header returns the header.
func (r *Records) Header() Header { return r.header }

// Through is the highest ticket ever put.
func (r *Records) Through() wire.Ticket { return r.through }

// Attempts returns the attempts by ticket.
func (r *Records) Attempts() []Attempt {
	return slices.SortedFunc(maps.Values(r.attempts), func(a, b Attempt) int { return cmp.Compare(a.Ticket, b.Ticket) })
}

// Open readies the records for changes under the given boot ID.
func (r *Records) Open(boot, cgroup, work string) error {
	// Records that say they are closed must not come back after a loss of power.
	wasClosed := r.trusted && r.header.Boot == ""
	r.header.Boot, r.header.Cgroup, r.header.Work = boot, cgroup, work
	return r.rewrite(wasClosed)
}

// Join ties the records to a cluster.
func (r *Records) Join(cluster string) error {
	header := r.header
	header.Cluster = cluster
	return r.write(&change{Header: &header})
}

// Put records attempts, in place of what was known of them.
func (r *Records) Put(attempts ...Attempt) error { return r.write(&change{Put: attempts}) }

// Forget drops attempts.
func (r *Records) Forget(tickets []wire.Ticket) error { return r.write(&change{Forget: tickets}) }

// Close makes the records outlast a restart of the machine.
func (r *Records) Close() error {
	r.header.Boot = ""
	if err := r.rewrite(true); err != nil {
		return err
	}
	return r.file.Close()
}

// Discard deletes the records, so that the next agent begins anew.
func (r *Records) Discard() error {
	r.release()
	return os.Remove(r.path)
}

func (r *Records) apply(c *change) {
	if c.Header != nil {
		r.header = *c.Header
	}
	r.through = max(r.through, c.Through)
	for _, attempt := range c.Put {
		r.attempts[attempt.Ticket] = attempt
		r.through = max(r.through, attempt.Ticket)
	}
	for _, ticket := range c.Forget {
		delete(r.attempts, ticket)
	}
}

func (r *Records) write(c *change) error {
	r.apply(c)
	if r.file == nil || r.appended > rewriteAfter {
		return r.rewrite(false)
	}
	n, err := frame.Write(r.file, c)
	if r.appended += n; err != nil {
		r.release()
	}
	return err
}

func (r *Records) release() {
	if r.file != nil {
		_ = r.file.Close() // Nothing more is expected of it.
		r.file = nil
	}
}

// rewrite replaces the file with one that holds a single change.
func (r *Records) rewrite(durable bool) error {
	r.release()
	file, err := os.OpenFile(r.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = frame.Write(file, &change{Header: &r.header, Through: r.through, Put: r.Attempts()})
	if err == nil && durable {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(file.Name(), r.path)
	}
	if err == nil && durable {
		err = syncDir(filepath.Dir(r.path))
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	r.file, r.appended = file, 0
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
