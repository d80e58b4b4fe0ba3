package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/muster/muster/events"
)

const keptSnapshots = 2

// Snapshot describes a stored state. Its bytes mean nothing to the journal.
type Snapshot struct {
	// At is the last event that the state includes, and Time is that event's.
	At   Checkpoint  `json:"at"`
	Time events.Time `json:"time"`

	object object
}

// SaveSnapshot stores what write writes as the state after the committed event
// seq, and drops all but the newest two snapshots. It calls write at once, and
// sends nothing until write returns.
func (j *Journal) SaveSnapshot(ctx context.Context, seq uint64, write func(io.Writer) error) error {
	if err := j.saveSnapshot(ctx, seq, write); err != nil {
		return fmt.Errorf("saving a snapshot at sequence %d: %w", seq, err)
	}
	return nil
}

func (j *Journal) saveSnapshot(ctx context.Context, seq uint64, write func(io.Writer) error) error {
	var packed bytes.Buffer
	packer, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithZeroFrames(true))
	if err != nil {
		return err
	}
	if err := errors.Join(write(packer), packer.Close()); err != nil {
		return err
	}
	var s Snapshot
	if s.At, err = j.checkpoint(ctx, seq); err != nil {
		return err
	}
	if s.Time, err = j.timeOf(ctx, seq); err != nil {
		return err
	}
	if _, err := j.putObject(ctx, snapshotBucket, fmt.Sprintf("%012d", seq), s, packed.Bytes()); err != nil {
		return err
	}
	stored, err := j.objects(ctx, snapshotBucket, 0, 0)
	if err != nil {
		return err
	}
	for _, old := range stored[:max(0, len(stored)-keptSnapshots)] {
		if err := j.deleteObject(ctx, snapshotBucket, old); err != nil {
			return err
		}
	}
	return j.dropAbandoned(ctx, snapshotBucket, stored)
}

// Snapshots lists the stored snapshots, latest first.
func (j *Journal) Snapshots(ctx context.Context) ([]Snapshot, error) {
	objects, err := j.objects(ctx, snapshotBucket, 0, 0)
	if err != nil && !errors.Is(err, ErrNoLog) {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	var list []Snapshot
	for _, o := range slices.Backward(objects) {
		s := Snapshot{object: o}
		if err := o.about(&s); err != nil || s.At.Seq == 0 {
			j.log.Warn("skipping an object that is not a snapshot", "name", o.Name)
			continue
		}
		list = append(list, s)
	}
	slices.SortStableFunc(list, func(a, b Snapshot) int { return cmp.Compare(b.At.Seq, a.At.Seq) })
	return list, nil
}

// ReadSnapshot hands read the bytes of one of [Journal.Snapshots], after checking
// that they are whole and belong to this log.
func (j *Journal) ReadSnapshot(ctx context.Context, s Snapshot, read func(io.Reader) error) error {
	if err := j.readSnapshot(ctx, s, read); err != nil {
		return fmt.Errorf("the snapshot at sequence %d: %w", s.At.Seq, err)
	}
	return nil
}

func (j *Journal) readSnapshot(ctx context.Context, s Snapshot, read func(io.Reader) error) error {
	found, err := j.checkpoint(ctx, s.At.Seq)
	if isDamage(err) || (err == nil && found != s.At) {
		return errors.New("it is of events that this log does not hold")
	} else if err != nil {
		return err
	}
	packed, err := j.readObject(ctx, snapshotBucket, s.object)
	if err != nil {
		return err
	}
	unpacker, err := zstd.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	defer unpacker.Close()
	return read(unpacker)
}

// LoadSnapshot hands read the latest snapshot at or before the event upTo, where
// 0 is no bound, and returns its sequence, or 0 if there is none. A snapshot
// that is damaged, is of another log or makes read fail is logged and skipped,
// so read may be called again.
func (j *Journal) LoadSnapshot(ctx context.Context, upTo uint64, read func(io.Reader) error) (uint64, error) {
	list, err := j.Snapshots(ctx)
	if err != nil {
		return 0, err
	}
	for _, s := range list {
		if upTo != 0 && s.At.Seq > upTo {
			continue
		}
		err := j.ReadSnapshot(ctx, s, read)
		if err == nil {
			return s.At.Seq, nil
		}
		if ctx.Err() != nil || errors.Is(err, ErrUnavailable) {
			return 0, err
		}
		j.log.Warn("skipping a snapshot", "error", err)
	}
	return 0, nil
}
