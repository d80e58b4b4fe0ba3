package ec2

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

// HandlerPath is the prefix of the paths that [Driver.Handler] serves.
const HandlerPath = "/agent/"

// Handler serves the muster binaries that instances fetch as they boot. Mount it
// at [HandlerPath], with no credential: the binaries are public, and the user
// data checks each against its SHA-256.
func (d *Driver) Handler() http.Handler { return &d.binaries }

var elfMachines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// binaries holds every binary that user data has named, by SHA-256. The files
// stay open, so one that an upgrade replaces is still served as it was hashed.
type binaries struct {
	mu    sync.Mutex
	files map[string]binary
}

type binary struct {
	file *os.File
	size int64
}

// add serves the binary at path, or with no path this program, and returns its digest.
func (b *binaries) add(architecture, path string) (string, error) {
	if path == "" {
		if runtime.GOOS != "linux" || runtime.GOARCH != architecture {
			return "", invalid("there is no binary for it, as this one is for %s/%s: set ec2.binaries.%s to the path of a muster for linux/%[3]s",
				runtime.GOOS, runtime.GOARCH, architecture)
		}
		path = "/proc/self/exe"
	}
	file, err := os.Open(path)
	if err != nil {
		return "", invalid("ec2.binaries.%s: %v", architecture, err)
	}
	digest, size, err := inspect(file, architecture)
	if err != nil {
		return "", errors.Join(invalid("ec2.binaries.%s: %s: %v", architecture, path, err), file.Close())
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.files[digest]; known {
		return digest, file.Close()
	}
	if b.files == nil {
		b.files = map[string]binary{}
	}
	b.files[digest] = binary{file, size}
	return digest, nil
}

func inspect(file *os.File, architecture string) (digest string, size int64, err error) {
	if program, err := elf.NewFile(file); err != nil || program.Machine != elfMachines[architecture] {
		return "", 0, fmt.Errorf("not a program for linux/%s", architecture)
	}
	hash := sha256.New()
	size, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

func (b *binaries) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	found, ok := b.files[strings.TrimPrefix(r.URL.Path, HandlerPath)]
	b.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "muster", time.Time{}, io.NewSectionReader(found.file, 0, found.size))
}

func (b *binaries) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var err error
	for _, served := range b.files {
		err = errors.Join(err, served.file.Close())
	}
	clear(b.files)
	return err
}
