package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events"
)

// Writer appends to the log, for as long as no one else does. It is not safe
// for concurrent use.
type Writer struct {
	j      *Journal
	head   Checkpoint
	tail   tailKeeper
	strain error
	// failed is the error that ended the writer.
	failed error
}

// Writer returns a writer for a caller who has read the log through last. It
// returns [ErrFenced] if the log has gone on, and a [*DamageError] if the stream
// has a gap or has lost its tail.
func (j *Journal) Writer(ctx context.Context, last uint64) (*Writer, error) {
	state, err := j.wholeState(ctx)
	if err != nil {
		return nil, err
	}
	if state.LastSeq > last {
		return nil, fmt.Errorf("%w: it ends at %d, not %d", ErrFenced, state.LastSeq, last)
	}
	head, err := j.checkpoint(ctx, last)
	if err != nil {
		return nil, err
	}
	return j.writerAt(head)
}

func (j *Journal) writerAt(head Checkpoint) (*Writer, error) {
	tail, err := j.keepTail(head)
	if err != nil {
		return nil, err
	}
	return &Writer{j: j, head: head, tail: tail}, nil
}

// Head is the last event that the writer knows to be committed.
func (w *Writer) Head() Checkpoint { return w.head }

// Strain returns why a commit timed out or was refused as unavailable since
// the last call, even if it was stored in the end, or else nil.
func (w *Writer) Strain() error {
	strain := w.strain
	w.strain = nil
	return strain
}

// Close records where the log ends. The writer appends nothing more.
func (w *Writer) Close() error {
	w.failed = errors.New("the log's writer is closed")
	return w.tail.close()
}

// Append commits stamped events, which must follow on from [Writer.Head], and
// returns once all are durable.
//
// After an error any prefix of them may be in the log, and the writer is spent:
// close it, and read the log again. Errors to expect are [ErrFenced],
// [ErrUnavailable], [ErrNoSpace] and [ErrTooLarge].
func (w *Writer) Append(ctx context.Context, list []events.Event) error {
	if w.failed == nil {
		w.failed = w.appendAll(ctx, list)
	}
	return w.failed
}

// encoded is the messages for a run of events.
type encoded struct {
	msgs []*nats.Msg
	err  error
}

// appendAll encodes each batch while the one before it is in flight.
func (w *Writer) appendAll(ctx context.Context, list []events.Event) error {
	digests := chainFrom(w.head)
	encodeNext := func() encoded {
		run := list[:min(len(list), w.j.batchUpTo())]
		list = list[len(run):]
		return w.encode(run, digests)
	}
	for run := encodeNext(); ; {
		if run.err != nil {
			return run.err
		}
		if len(list) == 0 {
			return w.commitAll(ctx, run.msgs)
		}
		ahead := make(chan encoded, 1)
		go func() { ahead <- encodeNext() }()
		err := w.commitAll(ctx, run.msgs)
		if run = <-ahead; err != nil {
			return err
		}
	}
}

// sharedFrom is the fewest events whose encoding is worth sharing between two goroutines.
const sharedFrom = 256

func (w *Writer) encode(list []events.Event, digests *chain) encoded {
	msgs, half := make([]*nats.Msg, len(list)), 0
	var other errgroup.Group
	if len(list) >= sharedFrom {
		half = len(list) / 2
		other.Go(func() error { return encodeInto(msgs[:half], list[:half]) })
	}
	if err := cmp.Or(encodeInto(msgs[half:], list[half:]), other.Wait()); err != nil {
		return encoded{err: err}
	}
	for i, e := range list {
		if head := e.Head(); head.Seq != digests.Seq+1 || head.Type != e.Kind() {
			return encoded{err: fmt.Errorf("appending %s as event %d: it is stamped as %q, event %d", e.Kind(), digests.Seq+1, head.Type, head.Seq)}
		}
		digests.add(msgs[i].Data)
		msgs[i].Header[DigestHeader][0] = digests.Digest.String()
	}
	return encoded{msgs: msgs}
}

func encodeInto(msgs []*nats.Msg, list []events.Event) error {
	for i, e := range list {
		payload, err := events.Encode(e)
		if err != nil {
			return err
		}
		msgs[i] = eventMessage(e, payload, "")
	}
	return nil
}

func eventMessage(e events.Event, payload []byte, digest string) *nats.Msg {
	values := []string{events.Summary(e), digest}
	return &nats.Msg{
		Subject: commitPrefix + strings.TrimPrefix(events.Subject(e), events.SubjectPrefix),
		Header:  nats.Header{events.SummaryHeader: values[:1:1], DigestHeader: values[1:]},
		Data:    payload,
	}
}

func (w *Writer) commitAll(ctx context.Context, msgs []*nats.Msg) error {
	limit := w.j.MaxEventBytes()
	for _, m := range msgs {
		if len(m.Data) > limit {
			return fmt.Errorf("the event %q, of %d bytes, is %w: set that to 8MB", m.Header.Get(events.SummaryHeader), len(m.Data), ErrTooLarge)
		}
	}
	for _, group := range w.j.commits(msgs) {
		if err := w.commit(ctx, group); err != nil {
			return fmt.Errorf("committing event %d: %w", w.head.Seq+1, err)
		}
	}
	return nil
}

// commit stores msgs after the head, all or none.
func (w *Writer) commit(ctx context.Context, msgs []*nats.Msg) error {
	if err := w.j.roomForEvents(storedBytes(msgs)); err != nil {
		return err
	}
	msgs[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(w.head.Seq, 10))
	head := Checkpoint{Seq: w.head.Seq + uint64(len(msgs))}
	head.Digest, _ = parseDigest(msgs[len(msgs)-1].Header.Get(DigestHeader))
	inDoubt := false
	err := w.j.persist(ctx, func(ctx context.Context) error {
		seq, err := w.j.publish(ctx, msgs...)
		switch {
		case err == nil && seq != head.Seq:
			return fmt.Errorf("%w: event %d was stored as %d", ErrFenced, head.Seq, seq)
		case hasCode(err, codeWrongLast, codeWrongLastPending) && inDoubt:
			return w.readBack(ctx, msgs)
		case hasCode(err, codeWrongLast, codeWrongLastPending):
			return ErrFenced
		case err != nil && passing(err) && !outOfSpace(err):
			inDoubt, w.strain = true, err
		}
		return err
	})
	if err != nil {
		return err
	}
	w.head = head
	w.tail.advance(head)
	return nil
}

// readBack finds out whether what follows the head is an earlier try of msgs.
func (w *Writer) readBack(ctx context.Context, msgs []*nats.Msg) error {
	for _, i := range []int{0, len(msgs) - 1} {
		seq := w.head.Seq + 1 + uint64(i)
		stored, err := w.j.next(ctx, events.Stream, ">", seq)
		if err != nil {
			return err
		}
		if stored == nil {
			return errUnsettled
		}
		if stored.seq != seq || stored.header.Get(DigestHeader) != msgs[i].Header.Get(DigestHeader) {
			return ErrFenced
		}
	}
	return nil
}
