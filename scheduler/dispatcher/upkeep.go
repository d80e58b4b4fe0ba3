package dispatcher

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
)

const (
	// leastTail is the fewest events after which a snapshot is taken, and leastTailAtStop the same for a stop.
	leastTail       = 50_000
	leastTailAtStop = 2_000
	// rememberedEnded is about how many ended jobs a state holds at most.
	rememberedEnded = 100_000
)

// keepHouse archives and takes snapshots.
func (t *term) keepHouse() {
	var archived uint64
	var retryAt time.Time
	for pause(t.ctx, time.Second) == nil {
		seq := t.written.Load()
		// A consumer that catches up lets events go without a new one, so an idle log is looked at too.
		if time.Now().Before(retryAt) || (seq == archived && time.Since(retryAt) < time.Minute) {
			continue
		}
		archived, retryAt = seq, time.Now()
		err := t.saveSnapshot(t.ctx, func(size uint64) uint64 { return max(leastTail, size) })
		if err = errors.Join(err, t.archive()); err != nil && t.ctx.Err() == nil {
			t.d.log.Warn("keeping the log in order", "error", err)
			archived, retryAt = 0, time.Now().Add(15*time.Second)
		}
	}
}

func (t *term) archive() error {
	return t.journal.Archive(t.ctx, t.d.config.Load().History, func(_ context.Context, first, last uint64) error {
		return t.commit(func(s *scheduler.Scheduler) error {
			s.Archived(first, last)
			return nil
		})
	})
}

// saveSnapshot takes a snapshot if the events since the last one are as many
// as enough says for a state of that many jobs. It holds the state only to encode it.
func (t *term) saveSnapshot(ctx context.Context, enough func(size uint64) uint64) error {
	var (
		encoded bytes.Buffer
		seq     uint64
		err     error
	)
	// A state that cannot be read is ahead of the log, and no use as a snapshot.
	_ = t.loop.Read(func(s *projector.State) {
		counts := s.Counts()
		size := uint64(counts.Live() + min(counts.Ended(), rememberedEnded)) //nolint:gosec // Counts are not negative.
		if s.Seq()-t.snapshot.Load() >= enough(size) && (len(s.Adding()) == 0 || t.ctx.Err() != nil) {
			seq, err = s.Seq(), s.WriteSnapshot(&encoded)
		}
	})
	if seq == 0 || err != nil {
		return err
	}
	if err := t.journal.SaveSnapshot(ctx, seq, func(w io.Writer) error {
		_, err := encoded.WriteTo(w)
		return err
	}); err != nil {
		return err
	}
	t.snapshot.Store(seq)
	t.d.log.Debug("snapshot saved", "seq", seq)
	return nil
}

func (t *term) snapshotAtStop() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	if err := t.saveSnapshot(ctx, func(size uint64) uint64 { return max(leastTailAtStop, size/10) }); err != nil {
		t.d.log.Warn("saving a snapshot", "error", err)
	}
}
