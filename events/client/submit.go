package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

// partBytes is the most that is sent in one message, which keeps the bus free for others.
const partBytes = 1 << 20

// Submit adds jobs, all or none, and returns once every one of them is in the log.
func (c *Client) Submit(ctx context.Context, s events.Submission) (events.Receipt, error) {
	id := rand.Text()
	m, err := message(events.VerbSubmit, id, &s)
	if err != nil {
		return events.Receipt{}, err
	}
	size := min(partBytes, c.room()-headerRoom)
	if len(m.Data) <= size {
		return answerOf[events.Receipt](c.persist(ctx, func() ([]byte, error) { return c.send(ctx, m, replyPatience) }))
	}
	packed, err := pack(m.Data)
	if err != nil {
		return events.Receipt{}, err
	}
	if m, err = message(events.VerbSubmit, id, struct{}{}); err != nil {
		return events.Receipt{}, err
	}
	m.Header.Set(events.UploadHeader, strconv.Itoa(len(packed)))
	return answerOf[events.Receipt](c.persist(ctx, func() ([]byte, error) { return c.submitPacked(ctx, m, packed, size) }))
}

// submitPacked sends the request first, since a dispatcher that already has it needs no upload.
func (c *Client) submitPacked(ctx context.Context, request *nats.Msg, packed []byte, size int) ([]byte, error) {
	for {
		body, err := c.send(ctx, request, replyPatience)
		if events.CodeOf(err) != events.CodeUploadMissing {
			return body, err
		}
		if err := c.upload(ctx, request.Header.Get(events.RequestHeader), packed, size); err != nil && events.CodeOf(err) != events.CodeUploadMissing {
			return nil, err
		}
	}
}

func (c *Client) upload(ctx context.Context, id string, packed []byte, size int) error {
	offset := 0
	for data := range slices.Chunk(packed, size) {
		m, err := message(events.VerbUpload, id, events.Part{Offset: offset, Data: data})
		if err != nil {
			return err
		}
		if _, err := c.persist(ctx, func() ([]byte, error) { return c.send(ctx, m, 6*replyPatience) }); err != nil {
			return err
		}
		offset += len(data)
	}
	return nil
}

func pack(body []byte) ([]byte, error) {
	if len(body) > events.MaxRequestBytes {
		return nil, events.Errorf(events.CodeTooLarge, "the submission is more than %v: split it", events.Bytes(events.MaxRequestBytes))
	}
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err == nil {
		_, err = w.Write(body)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("compressing the submission: %w", err)
	}
	if packed.Len() > events.MaxUploadBytes {
		return nil, events.Errorf(events.CodeTooLarge, "the submission is more than %v when compressed: split it", events.Bytes(events.MaxUploadBytes))
	}
	return packed.Bytes(), nil
}
