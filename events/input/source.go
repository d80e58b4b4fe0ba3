package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/events"
)

// Limits on what is read. docs/limits.md states them.
const (
	maxFileBytes = 512 * events.MiB
	// maxYAMLBytes is lower because a YAML document is held as a tree.
	maxYAMLBytes = 64 * events.MiB
	maxDepth     = 32
	// maxValues bounds the values of one document, counting those that aliases stand for.
	maxValues = 20_000_000
	// maxYAMLMarks allows a million jobs of two keys each.
	maxYAMLMarks = 6_000_000
)

// source is the name of what is being read, or empty for a request or a flag.
type source string

func (s source) errorf(code events.Code, line int, format string, args ...any) error {
	var where string
	switch name := events.Printable(string(s), events.MaxNameBytes); {
	case name != "" && line != 0:
		where = fmt.Sprintf("%s:%d: ", name, line)
	case name != "":
		where = name + ": "
	case line != 0:
		where = fmt.Sprintf("line %d: ", line)
	}
	return events.Errorf(code, "%s%s", where, fmt.Sprintf(format, args...))
}

func (s source) invalid(line int, format string, args ...any) error {
	return s.errorf(events.CodeInvalid, line, format, args...)
}

func (s source) tooLarge(limit events.Bytes) error {
	return s.errorf(events.CodeTooLarge, 0, "larger than %v, the limit for a file of its format", limit)
}

func (s source) tooDeep(line int) error {
	return s.errorf(events.CodeTooLarge, line, "nested more than %d deep", maxDepth)
}

func (s source) tooManyValues(line int) error {
	return s.errorf(events.CodeTooLarge, line, "more than %d values, counting those that aliases stand for", maxValues)
}

func (s source) unreadable(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return s.invalid(0, "%v", err)
}

// open reads the file that s names.
func (s source) open(limit events.Bytes) ([]byte, error) {
	f, err := os.Open(string(s))
	if err != nil {
		return nil, s.unreadable(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > int64(limit) {
		return nil, s.tooLarge(limit)
	}
	return s.read(f, limit)
}

// read returns r's text as UTF-8, without a byte order mark.
func (s source) read(r io.Reader, limit events.Bytes) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return nil, s.unreadable(err)
	}
	if len(data) > int(limit) {
		return nil, s.tooLarge(limit)
	}
	return data, nil
}

// lines yields the lines that are not blank, with their numbers.
func lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		end := "\n"
		if !strings.Contains(text, end) {
			end = "\r"
		}
		number := 0
		for line := range strings.SplitSeq(text, end) {
			number++
			if strings.TrimSpace(line) != "" && !yield(number, strings.TrimRight(line, "\r")) {
				return
			}
		}
	}
}

// lineAt is the number of the line that holds a byte.
func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

func quote(text string) string { return `"` + events.Printable(text, 80) + `"` }
