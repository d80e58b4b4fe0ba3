package dispatcher

import (
	"bytes"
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
	parts   [][]byte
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
		return events.ErrUploadTooLarge
	case u.total+len(part.Data) > events.MaxUploadBytes || (up.size == 0 && len(u.open) >= maxUploads):
		// Giving up this one's room lets the others finish.
		u.remove(key)
		return events.Errorf(events.CodeUnavailable, "other submissions are being uploaded: try again")
	}
	up.parts = append(up.parts, part.Data)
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
func (u *uploads) take(key requestKey, size int) ([]byte, error) {
	u.mu.Lock()
	up := u.remove(key)
	u.mu.Unlock()
	if up == nil || up.size != size {
		return nil, errUploadLost
	}
	// It is measured first, so that one past the limit costs no memory, and another no more than its size.
	n, err := up.unpack(io.Discard)
	if err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, n+bytes.MinRead))
	_, err = up.unpack(body)
	return body.Bytes(), err
}

func (up *upload) unpack(to io.Writer) (int64, error) {
	parts := make([]io.Reader, len(up.parts))
	for i, part := range up.parts {
		parts[i] = bytes.NewReader(part)
	}
	unpacked, err := zstd.NewReader(io.MultiReader(parts...), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return 0, err
	}
	defer unpacked.Close()
	n, err := io.Copy(to, io.LimitReader(unpacked, events.MaxRequestBytes+1))
	if n > events.MaxRequestBytes {
		return 0, events.ErrRequestTooLarge
	}
	if err != nil {
		return 0, events.Errorf(events.CodeInvalid, "decompressing the submission: %v", err)
	}
	return n, nil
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
