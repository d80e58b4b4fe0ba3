package dispatcher

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/muster/muster/events"
)

const (
	// uploadPatience is how long an upload is kept after its last part.
	uploadPatience = time.Minute
	maxUploads     = 256
)

// uploads holds the parts of large submissions until they are submitted. All
// of them together take no more than the largest one may.
type uploads struct {
	mu    sync.Mutex
	open  map[requestKey]*upload
	total int
}

type upload struct {
	parts   []io.Reader
	size    int
	touched time.Time
}

var errUploadLost = events.Errorf(events.CodeUploadMissing, "the dispatcher does not have the parts of this submission: upload it again")

// add appends a part. Offset 0 starts afresh, and a part that it already has changes nothing.
func (u *uploads) add(key requestKey, part events.Part, now time.Time) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if key.id == "" || len(part.Data) == 0 || part.Offset < 0 {
		return events.Errorf(events.CodeInvalid, "an upload needs the header %s, an offset and data", events.RequestHeader)
	}
	if part.Offset == 0 {
		u.remove(key)
	}
	up := u.open[key]
	if up == nil {
		up = new(upload)
	}
	switch {
	case part.Offset > up.size:
		return errUploadLost
	case part.Offset < up.size:
		return nil
	case up.size+len(part.Data) > events.MaxUploadBytes:
		u.remove(key)
		return events.Errorf(events.CodeTooLarge, "the submission is more than %v when compressed: split it", events.Bytes(events.MaxUploadBytes))
	case u.total+len(part.Data) > events.MaxUploadBytes || (up.size == 0 && len(u.open) >= maxUploads):
		// Giving up this one's room lets the others finish.
		u.remove(key)
		return events.Errorf(events.CodeUnavailable, "other submissions are being uploaded: try again")
	}
	up.parts = append(up.parts, bytes.NewReader(part.Data))
	up.size += len(part.Data)
	up.touched = now
	u.total += len(part.Data)
	if u.open == nil {
		u.open = map[requestKey]*upload{}
	}
	u.open[key] = up
	return nil
}

// take removes a finished upload of the given size, and returns it decompressed.
func (u *uploads) take(key requestKey, size, limit int) ([]byte, error) {
	u.mu.Lock()
	up := u.remove(key)
	u.mu.Unlock()
	if up == nil || up.size != size {
		return nil, errUploadLost
	}
	unpacked, err := zstd.NewReader(io.MultiReader(up.parts...), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	body, err := io.ReadAll(io.LimitReader(unpacked, int64(limit)+1))
	if len(body) > limit || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, events.Errorf(events.CodeTooLarge, "the submission is more than %v: split it", events.Bytes(limit))
	}
	if err != nil {
		return nil, events.Errorf(events.CodeInvalid, "decompressing the submission: %v", err)
	}
	return body, nil
}

// expire drops the uploads that their clients have abandoned.
func (u *uploads) expire(now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key, up := range u.open {
		if now.Sub(up.touched) > uploadPatience {
			u.remove(key)
		}
	}
}

func (u *uploads) remove(key requestKey) *upload {
	up := u.open[key]
	if up != nil {
		u.total -= up.size
		delete(u.open, key)
	}
	return up
}
