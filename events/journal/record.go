package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/events"
)

// record is an event as it is stored, with the log's digest after it.
type record struct {
	Checkpoint
	payload []byte
	// subject is known for an event from the stream, and job for one from the archive.
	subject string
	job     events.JobID
}

func recordOf(m *message) (record, error) {
	digest, ok := parseDigest(m.header.Get(DigestHeader))
	if !ok {
		return record{}, damaged(m.seq, "the message has no valid %s header: it was changed, or no dispatcher wrote it", DigestHeader)
	}
	return record{Checkpoint: Checkpoint{m.seq, digest}, payload: m.data, subject: m.subject}, nil
}

func (r *record) decode() (events.Event, error) {
	e, err := events.Decode(r.payload)
	if errors.Is(err, events.ErrNewerFormat) {
		return nil, fmt.Errorf("reading the log at sequence %d: %w", r.Seq, err)
	} else if err != nil {
		return nil, damaged(r.Seq, "%v", err)
	}
	e.Head().Seq = r.Seq
	return e, nil
}

// errGap stops a scan of the stream at an event that it does not hold.
var errGap = errors.New("gap in the stream")

// recordReader hands over the log in order, from the archive and the stream,
// and checks each event against the running hash.
type recordReader struct {
	j *Journal
	// digests stands at the last event handed over.
	digests *chain
	to      uint64
	emit    func([]record) error
}

// records emits events from to to, in runs. All that precede an error are emitted.
func (j *Journal) records(ctx context.Context, from, to uint64, emit func([]record) error) error {
	if from > to {
		return nil
	}
	before, err := j.checkpoint(ctx, from-1)
	if err != nil {
		return j.firstDamage(ctx, from-1, err)
	}
	return (&recordReader{j: j, digests: chainFrom(before), to: to, emit: emit}).run(ctx)
}

func (r *recordReader) run(ctx context.Context) error {
	for r.digests.Seq < r.to {
		if err := r.j.confirm(ctx, func() error { return r.advance(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// advance reads the stream up to a gap, and then the gap from the archive.
// Events leave the stream only once they are archived, so the archive also holds
// whatever a purge has taken from under this reader.
func (r *recordReader) advance(ctx context.Context) error {
	gapEnd := r.to
	err := r.j.walk(ctx, scan{stream: events.Stream, filter: ">", from: r.digests.Seq + 1, to: r.to, bulk: true,
		emit: func(batch []message) error { return r.fromStream(batch, &gapEnd) }})
	if errors.Is(err, errGap) {
		err = nil
	}
	for err == nil && r.digests.Seq < gapEnd {
		err = r.fromArchive(ctx, gapEnd)
	}
	return err
}

func (r *recordReader) fromStream(batch []message, gapEnd *uint64) (stop error) {
	run := make([]record, 0, len(batch))
	for i := range batch {
		if m := &batch[i]; m.seq != r.digests.Seq+1 {
			*gapEnd, stop = m.seq-1, errGap
			break
		}
		rec, err := recordOf(&batch[i])
		if stop = err; stop == nil {
			stop = r.check(rec)
		}
		if stop != nil {
			break
		}
		run = append(run, rec)
	}
	if err := r.emit(run); err != nil {
		return err
	}
	return stop
}

func (r *recordReader) check(rec record) error {
	if r.digests.add(rec.payload); r.digests.Checkpoint != rec.Checkpoint {
		return changed(rec.Seq)
	}
	return nil
}

func changed(seq uint64) error {
	return damaged(seq, "event %d does not match the running hash: it was changed, or is out of order", seq)
}

// fromArchive emits the next segment's worth of the gap that ends at last.
func (r *recordReader) fromArchive(ctx context.Context, last uint64) error {
	next := r.digests.Seq + 1
	run, err := r.j.archived(ctx, next, last)
	if len(run) == 0 {
		return err
	}
	// A segment vouches for the links within it, which leaves the first to check.
	if err := r.check(run[0]); err != nil {
		return err
	}
	r.digests.Checkpoint = run[len(run)-1].Checkpoint
	for len(run) > 0 {
		n := min(len(run), emitMessages)
		if err := r.emit(run[:n]); err != nil {
			return err
		}
		run = run[n:]
	}
	return err
}

// record fetches one event.
func (j *Journal) record(ctx context.Context, seq uint64) (rec record, err error) {
	err = j.confirm(ctx, func() (err error) {
		rec, err = j.findRecord(ctx, seq)
		return err
	})
	return rec, err
}

func (j *Journal) findRecord(ctx context.Context, seq uint64) (record, error) {
	m, err := j.next(ctx, events.Stream, ">", seq)
	if err != nil {
		return record{}, err
	}
	if m != nil && m.seq == seq {
		return recordOf(m)
	}
	run, err := j.archived(ctx, seq, seq)
	if len(run) == 0 {
		return record{}, err
	}
	return run[0], nil
}

func (j *Journal) checkpoint(ctx context.Context, seq uint64) (Checkpoint, error) {
	if seq == 0 {
		return Checkpoint{}, nil
	}
	rec, err := j.record(ctx, seq)
	return rec.Checkpoint, err
}
