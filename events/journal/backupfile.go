package journal

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"

	"github.com/muster/muster/events"
)

// A backup is a tar file. Its first entry is backupHead, and its last is
// backupSeal, which holds the SHA-256 of the names and contents of all others.
const (
	backupHead = "muster-backup"
	backupSeal = "manifest.json"

	backupFormat = "1\n"

	// The kinds of entry, which start their names.
	entrySegment    = "log"
	entrySubmission = "submissions"
	entryOutput     = "output"
)

// Manifest says what a backup holds.
type Manifest struct {
	// Head is the last event, and Time is that event's.
	Head Checkpoint  `json:"head"`
	Time events.Time `json:"time"`
	// FirstHot is the first event that was not archived.
	FirstHot    uint64 `json:"first_hot"`
	Submissions int    `json:"submissions"`
	OutputBytes int64  `json:"output_bytes"`
}

type sealedManifest struct {
	Manifest
	SHA256 string `json:"sha256"`
}

func hashEntry(sum hash.Hash, name string, data []byte) {
	_, _ = fmt.Fprintf(sum, "%s %d\n", name, len(data))
	sum.Write(data)
}

type backupWriter struct {
	tar *tar.Writer
	sum hash.Hash
}

func newBackupWriter(to io.Writer) (*backupWriter, error) {
	w := &backupWriter{tar.NewWriter(to), sha256.New()}
	return w, w.add(backupHead, []byte(backupFormat))
}

func (w *backupWriter) add(name string, data []byte) error {
	hashEntry(w.sum, name, data)
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := w.tar.Write(data)
	return err
}

func (w *backupWriter) seal(m Manifest) error {
	hashManifest(w.sum, m)
	data, err := json.MarshalIndent(sealedManifest{m, fmt.Sprintf("%x", w.sum.Sum(nil))}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(w.add(backupSeal, data), w.tar.Close())
}

func hashManifest(sum hash.Hash, m Manifest) {
	_, _ = fmt.Fprintf(sum, "%s %d %d %d %d\n", m.Head, m.Time, m.FirstHot, m.Submissions, m.OutputBytes)
}

// readBackup hands visit each entry of a backup file. It returns an error at
// the end if the file is not whole.
func readBackup(path string, visit func(kind, name string, data []byte) error) (Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	entries, sum := tar.NewReader(bufio.NewReaderSize(file, 1<<20)), sha256.New()
	if err := readBackupHead(entries, sum); err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", path, err)
	}
	for {
		entry, err := entries.Next()
		var data []byte
		if err == nil {
			data, err = io.ReadAll(entries)
		}
		if err != nil {
			return Manifest{}, fmt.Errorf("the backup %s is damaged or cut short: %w", path, err)
		}
		if entry.Name == backupSeal {
			var m sealedManifest
			err := json.Unmarshal(data, &m)
			if hashManifest(sum, m.Manifest); err != nil || m.SHA256 != fmt.Sprintf("%x", sum.Sum(nil)) {
				return Manifest{}, fmt.Errorf("the backup %s is damaged: its checksum is wrong", path)
			}
			return m.Manifest, nil
		}
		hashEntry(sum, entry.Name, data)
		kind, name, _ := strings.Cut(entry.Name, "/")
		if err := visit(kind, name, data); err != nil {
			return Manifest{}, err
		}
	}
}

func readBackupHead(entries *tar.Reader, sum hash.Hash) error {
	entry, err := entries.Next()
	if err != nil || entry.Name != backupHead {
		return events.Errorf(events.CodeInvalid, "this is not a file that `muster backup` wrote")
	}
	format, err := io.ReadAll(io.LimitReader(entries, 20))
	if err != nil {
		return fmt.Errorf("the backup is cut short: %w", err)
	}
	if string(format) != backupFormat {
		return fmt.Errorf("backup format %q was %w: upgrade", strings.TrimSpace(string(format)), events.ErrNewerFormat)
	}
	hashEntry(sum, backupHead, format)
	return nil
}
