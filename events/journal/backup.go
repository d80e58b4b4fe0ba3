package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// outputEntryBytes is about how much output goes in one entry of a backup.
const outputEntryBytes = 4 << 20

// Backup writes the log up to the event through, or with 0 all of it, together
// with the stored submissions and output. It checks every event on the way, and
// may run beside a dispatcher. It needs a credential that can read submissions,
// which hold the jobs' environments.
func (j *Journal) Backup(ctx context.Context, to io.Writer, through uint64) (Manifest, error) {
	file, err := newBackupWriter(to)
	if err != nil {
		return Manifest{}, err
	}
	b := &backup{Journal: j, file: file, saved: map[string]bool{}}
	// The dispatcher drops a submission soon after its jobs end, and stores one
	// just before they are added: so copy on both sides of choosing the last event.
	for _, step := range []func(context.Context) error{
		b.addSubmissions,
		func(ctx context.Context) error { return b.chooseHead(ctx, through) },
		b.addSubmissions, b.addLog, b.addOutput,
	} {
		if err := step(ctx); err != nil {
			return Manifest{}, err
		}
	}
	return b.manifest, file.seal(b.manifest)
}

type backup struct {
	*Journal
	file     *backupWriter
	manifest Manifest
	saved    map[string]bool
}

func (b *backup) chooseHead(ctx context.Context, through uint64) error {
	end, err := b.end(ctx)
	if err != nil {
		return err
	}
	if through == 0 || through > end.LastSeq {
		if err := b.checkTail(ctx, end); err != nil {
			return err
		}
	}
	switch {
	case through > end.LastSeq:
		return events.Errorf(events.CodeInvalid, "cannot back up through event %d: the log ends at %d", through, end.LastSeq)
	case end.LastSeq == 0:
		return fmt.Errorf("%w to back up: it has no events", ErrNoLog)
	case through == 0:
		through = end.LastSeq
	}
	m := &b.manifest
	m.FirstHot = min(max(end.FirstSeq, 1), through)
	if m.Head, err = b.checkpoint(ctx, through); err == nil {
		m.Time, err = b.timeOf(ctx, through)
	}
	if _, isDamage := errors.AsType[*DamageError](err); isDamage {
		// Reading from the start names the first event that is lost.
		err = cmp.Or(b.records(ctx, 1, through, func([]record) error { return nil }), err)
	}
	return err
}

// addLog starts a new segment at the first hot event.
func (b *backup) addLog(ctx context.Context) error {
	builder := newSegmentBuilder(Checkpoint{}, func(info segmentInfo, packed []byte) error {
		return b.file.add(entrySegment+"/"+info.name(), packed)
	})
	if err := b.buildSegments(ctx, builder, b.manifest.FirstHot-1); err != nil {
		return err
	}
	return b.buildSegments(ctx, builder, b.manifest.Head.Seq)
}

func (b *backup) addSubmissions(ctx context.Context) error {
	list, err := b.Submissions(ctx)
	if err != nil {
		return err
	}
	for _, stored := range list {
		if b.saved[stored.Name] {
			continue
		}
		packed, err := b.packedSubmission(ctx, stored.Name)
		if errors.Is(err, ErrNoSubmission) {
			continue
		} else if errors.Is(err, errCorrupt) {
			b.log.Warn("leaving a damaged submission out of the backup", "name", stored.Name, "error", err)
			continue
		} else if err != nil {
			return fmt.Errorf("reading submission %s: %w", stored.Name, err)
		}
		if err := b.file.add(entrySubmission+"/"+stored.Name, packed); err != nil {
			return err
		}
		b.saved[stored.Name] = true
		b.manifest.Submissions++
	}
	return nil
}

// addOutput leaves out attempts assigned after the last event, whose numbers a
// restored log will give out again.
func (b *backup) addOutput(ctx context.Context) error {
	var chunks []wire.Chunk
	var size, entries int
	flush := func() error {
		if len(chunks) == 0 {
			return nil
		}
		data, err := events.Marshal(chunks)
		if err != nil {
			return err
		}
		chunks, size, entries = nil, 0, entries+1
		return b.file.add(fmt.Sprintf("%s/%06d", entryOutput, entries), compress(data))
	}
	source, err := b.stores(ctx)
	if err != nil {
		return err
	}
	err = source.each(ctx, scan{stream: outputStream, filter: ">", bulk: true}, func(m message) error {
		c, err := chunkOf(&m)
		if err != nil || uint64(c.Ticket) > b.manifest.Head.Seq {
			return err
		}
		chunks, size = append(chunks, c), size+len(c.Data)+64
		if b.manifest.OutputBytes += int64(len(c.Data)); size < outputEntryBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return fmt.Errorf("backing up output: %w", err)
	}
	return flush()
}
