package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events/bus"
)

const (
	// usualBatch is a server's limit on an atomic batch, unless it is given another.
	usualBatch = 1000
	// maxBatchBytes keeps a batch inside the client's reconnect buffer, and quick to commit.
	maxBatchBytes = 4 << 20
)

// batchUpTo is the most messages in an atomic batch.
func (j *Journal) batchUpTo() int {
	if j.dir != "" {
		return bus.EmbeddedBatch
	}
	return usualBatch
}

// batchFrom is the least number of messages that go faster as an atomic batch
// than one by one. A lone server stages a batch on disk, which costs about as
// much as eight synced messages; replicas stage it in memory.
func (j *Journal) batchFrom() int {
	if j.replicas > 1 {
		return 2
	}
	return 8
}

// publish tries once to store msgs, all or none, and returns the sequence of
// the last. It adds to their headers.
func (j *Journal) publish(ctx context.Context, msgs ...*nats.Msg) (uint64, error) {
	last := msgs[len(msgs)-1]
	if len(msgs) > 1 {
		id := []string{rand.Text()[:12]}
		for i, m := range msgs {
			m.Header["Nats-Batch-Id"] = id
			m.Header["Nats-Batch-Sequence"] = []string{strconv.Itoa(i + 1)}
			if m == last {
				m.Header.Set("Nats-Batch-Commit", "1")
			} else if err := j.nc.PublishMsg(m); err != nil {
				return 0, err
			}
		}
	}
	reply, err := j.nc.RequestMsgWithContext(ctx, last)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Seq   uint64              `json:"seq"`
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil || (ack.Error == nil && ack.Seq == 0) {
		return 0, fmt.Errorf("publishing to %s: %.80q is not an answer from JetStream", last.Subject, reply.Data)
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Seq, nil
}

// store is publish, repeated until it succeeds, for messages whose repeats do no harm.
func (j *Journal) store(ctx context.Context, msgs ...*nats.Msg) error {
	return j.persist(ctx, func(ctx context.Context) error {
		_, err := j.publish(ctx, msgs...)
		return err
	})
}

// commits splits msgs into the groups that are each published at once.
func (j *Journal) commits(msgs []*nats.Msg) (groups [][]*nats.Msg) {
	for len(msgs) > 0 {
		n, size := 1, len(msgs[0].Data)
		for ; n < min(len(msgs), j.batchUpTo()) && size+len(msgs[n].Data) <= maxBatchBytes; n++ {
			size += len(msgs[n].Data)
		}
		if n < j.batchFrom() {
			n = 1
		}
		groups, msgs = append(groups, msgs[:n]), msgs[n:]
	}
	return groups
}

// storedBytes estimates what msgs take on disk.
func storedBytes(msgs []*nats.Msg) (n int64) {
	for _, m := range msgs {
		n += int64(len(m.Data)) + 400
	}
	return n
}
