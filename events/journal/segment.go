package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster/muster/events"
)

// A segment is a run of events in one zstd frame. Unpacked, it is segmentMagic;
// the sequence number before the run, as 8 big-endian bytes; the digest there;
// and for each event its job ID and payload length as varints, the first
// checkBytes of the digest after it, and the payload.
const (
	segmentMagic = "muster segment 1\n"
	checkBytes   = 4

	maxSegmentEvents = 50_000
	maxSegmentBytes  = 16 << 20
	// maxIndexRanges bounds the job ranges that index a segment.
	maxIndexRanges = 256
)

// segmentInfo describes a segment without its events.
type segmentInfo struct {
	// Before and After pin the log on each side of the segment.
	Before   Checkpoint  `json:"before"`
	After    Checkpoint  `json:"after"`
	LastTime events.Time `json:"last_time"`
	// Jobs has every job with an event in the segment, and maybe others.
	Jobs events.Ranges `json:"jobs"`
}

func (s *segmentInfo) first() uint64 { return s.Before.Seq + 1 }
func (s *segmentInfo) last() uint64  { return s.After.Seq }
func (s *segmentInfo) name() string  { return fmt.Sprintf("%012d-%012d", s.first(), s.last()) }

// segmentBuilder cuts a run of events into segments.
type segmentBuilder struct {
	info segmentInfo
	body []byte
	// sealed gets each finished segment, packed.
	sealed func(segmentInfo, []byte) error
}

func newSegmentBuilder(before Checkpoint, sealed func(segmentInfo, []byte) error) *segmentBuilder {
	return &segmentBuilder{info: segmentInfo{Before: before, After: before}, sealed: sealed}
}

func (b *segmentBuilder) add(run decodedRun) error {
	for i, rec := range run.records {
		if len(b.body) == 0 {
			b.body = binary.BigEndian.AppendUint64(append(b.body, segmentMagic...), b.info.Before.Seq)
			b.body = append(b.body, b.info.Before.Digest[:]...)
		}
		job := events.JobOf(run.events[i])
		b.body = binary.AppendUvarint(b.body, uint64(job))
		b.body = binary.AppendUvarint(b.body, uint64(len(rec.payload)))
		b.body = append(append(b.body, rec.Digest[:checkBytes]...), rec.payload...)
		b.info.note(rec, run.events[i])
		if b.info.last()-b.info.Before.Seq >= maxSegmentEvents || len(b.body) >= maxSegmentBytes {
			if err := b.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *segmentInfo) note(rec record, e events.Event) {
	s.After, s.LastTime = rec.Checkpoint, e.Head().Time
	if job := events.JobOf(e); job != 0 {
		s.Jobs = s.Jobs.Append(events.Range{First: job, Last: job})
	}
}

// finish turns the noted jobs into the index.
func (s *segmentInfo) finish() { s.Jobs = coarsen(s.Jobs.Sorted(), maxIndexRanges) }

// flush seals what has been added since the last segment, if anything.
func (b *segmentBuilder) flush() error {
	if len(b.body) == 0 {
		return nil
	}
	info, packed := b.info, compress(b.body)
	info.finish()
	b.info, b.body = segmentInfo{Before: info.After, After: info.After}, b.body[:0]
	return b.sealed(info, packed)
}

// coarsen closes the narrowest gaps in sorted ranges until at most limit are left.
func coarsen(ranges events.Ranges, limit int) events.Ranges {
	if len(ranges) <= limit {
		return ranges
	}
	gaps := make([]events.JobID, len(ranges)-1)
	for i := range gaps {
		gaps[i] = ranges[i+1].First - ranges[i].Last
	}
	slices.SortFunc(gaps, func(a, b events.JobID) int { return cmp.Compare(b, a) })
	merged := ranges[:1:1]
	for _, r := range ranges[1:] {
		if last := &merged[len(merged)-1]; r.First-last.Last <= gaps[limit-1] {
			last.Last = r.Last
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// unpackSegment recomputes the running hash over a segment. With a
// [*DamageError] it still returns the events before the damage.
func unpackSegment(packed []byte) (before Checkpoint, run []record, err error) {
	body, err := decompress(packed)
	if err != nil {
		return before, nil, err
	}
	body, known := bytes.CutPrefix(body, []byte(segmentMagic))
	if !known && bytes.HasPrefix(body, []byte("muster segment ")) {
		return before, nil, fmt.Errorf("an archive segment was %w: upgrade", events.ErrNewerFormat)
	} else if !known || len(body) < 8+len(before.Digest) {
		return before, nil, fmt.Errorf("%w: not an archive segment", errCorrupt)
	}
	before.Seq = binary.BigEndian.Uint64(body)
	body = body[8+copy(before.Digest[:], body[8:]):]
	for digests := chainFrom(before); len(body) > 0; {
		job, n := binary.Uvarint(body)
		size, m := binary.Uvarint(body[max(n, 0):])
		if n <= 0 || m <= 0 || len(body)-n-m < checkBytes || size > uint64(len(body)-n-m-checkBytes) {
			return before, run, damaged(digests.Seq+1, "its archive segment is cut short")
		}
		check, rest := body[n+m:][:checkBytes], body[n+m+checkBytes:]
		if digests.add(rest[:size]); !bytes.Equal(check, digests.Digest[:checkBytes]) {
			return before, run, changed(digests.Seq)
		}
		run = append(run, record{Checkpoint: digests.Checkpoint, payload: rest[:size:size], job: events.JobID(job)})
		body = rest[size:]
	}
	return before, run, nil
}
