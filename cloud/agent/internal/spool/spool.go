// Package spool holds attempts' output on the agent's disk until the
// dispatcher has stored it. A stream that stays empty has no file.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// Stream is Stdout or Stderr.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

// Streams lists both streams.
var Streams = [...]Stream{Stdout, Stderr}

// Sizes counts the bytes held of each stream.
type Sizes [len(Streams)]int64

// Dir is a folder of output.
type Dir string

func (d Dir) path(ticket wire.Ticket, stream Stream) string {
	return filepath.Join(string(d), strconv.FormatUint(uint64(ticket), 10)+[...]string{".stdout", ".stderr"}[stream])
}

// Sizes measures what is held of an attempt's output.
func (d Dir) Sizes(ticket wire.Ticket) (sizes Sizes) {
	for _, stream := range Streams {
		if info, err := os.Stat(d.path(ticket, stream)); err == nil {
			sizes[stream] = info.Size()
		}
	}
	return sizes
}

// Read returns exactly size bytes of a stream.
func (d Dir) Read(ticket wire.Ticket, stream Stream, offset, size int64) ([]byte, error) {
	file, err := os.Open(d.path(ticket, stream))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = file.ReadAt(data, offset)
	return data, err
}

// Remove drops an attempt's output.
func (d Dir) Remove(ticket wire.Ticket, sizes Sizes) {
	for _, stream := range Streams {
		if sizes[stream] > 0 {
			_ = os.Remove(d.path(ticket, stream)) // Keep removes what this leaves.
		}
	}
}

// Keep drops the output of every attempt but these.
func (d Dir) Keep(tickets []wire.Ticket) error {
	wanted := map[string]bool{}
	for _, ticket := range tickets {
		wanted[d.path(ticket, Stdout)], wanted[d.path(ticket, Stderr)] = true, true
	}
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if path := filepath.Join(string(d), entry.Name()); !wanted[path] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Sync makes an attempt's output outlast a loss of power.
func (d Dir) Sync(ticket wire.Ticket) error {
	for _, stream := range Streams {
		file, err := os.Open(d.path(ticket, stream))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Writer appends to one stream. It takes everything it is given and never
// fails, so that a job is not held up or killed for what it prints.
type Writer struct {
	path  string
	limit int64
	file  *os.File
	size  int64
	err   error
}

// Writer continues a stream that holds size bytes. Past limit, unless that is
// 0, it writes a line that marks the cut and drops the rest.
func (d Dir) Writer(ticket wire.Ticket, stream Stream, size int64, limit events.Bytes) *Writer {
	return &Writer{path: d.path(ticket, stream), size: size, limit: int64(limit)}
}

func (w *Writer) Write(data []byte) (int, error) {
	switch room := w.limit - w.size; {
	case w.limit == 0 || int64(len(data)) <= room:
		w.append(data)
	case room >= 0:
		w.append(fmt.Appendf(data[:room:room], "%s%s]\n", events.OutputCutMark, events.Bytes(w.limit)))
	}
	return len(data), nil
}

func (w *Writer) append(data []byte) {
	if w.err != nil || len(data) == 0 {
		return
	}
	if w.file == nil {
		if w.file, w.err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); w.err != nil {
			return
		}
	}
	n, err := w.file.Write(data)
	w.size, w.err = w.size+int64(n), err
}

// Size counts the bytes held.
func (w *Writer) Size() int64 { return w.size }

// Close returns the error, if any, from which on output was lost.
func (w *Writer) Close() error {
	if w.file != nil {
		w.err = errors.Join(w.err, w.file.Close())
		w.file = nil
	}
	if w.err != nil {
		return fmt.Errorf("output was cut short: %w", w.err)
	}
	return nil
}
