package journal

import (
	"context"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
)

// Job returns the "job." events of one job, in order. It reads only the job's
// subjects, and the archive segments whose index lists the job.
func (j *Journal) Job(ctx context.Context, id events.JobID) ([]events.Event, error) {
	hot, err := j.hotOf(ctx, id)
	if err != nil {
		return nil, err
	}
	// What was purged meanwhile is taken from the archive instead.
	after, err := j.wholeState(ctx)
	if err != nil {
		return nil, err
	}
	var found []record
	err = j.confirm(ctx, func() (err error) {
		found, err = j.archivedOf(ctx, id, max(after.FirstSeq, 1)-1)
		return err
	})
	if err != nil {
		return nil, err
	}
	found = append(found, slices.DeleteFunc(hot, func(r record) bool { return r.Seq < after.FirstSeq })...)
	list := make([]events.Event, len(found))
	for i := range found {
		if list[i], err = found[i].decode(); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// hotOf returns a job's events in the stream.
func (j *Journal) hotOf(ctx context.Context, id events.JobID) (found []record, err error) {
	filter := events.SubjectPrefix + "job." + strconv.FormatUint(uint64(id), 10) + ".*"
	state, err := j.state(ctx, events.Stream, jetstream.WithSubjectFilter(filter))
	if err != nil || len(state.Subjects) == 0 {
		return nil, err
	}
	err = j.each(ctx, scan{stream: events.Stream, filter: filter, from: state.FirstSeq, to: state.LastSeq}, func(m message) error {
		rec, err := recordOf(&m)
		found = append(found, rec)
		return err
	})
	var listed uint64
	for _, n := range state.Subjects {
		listed += n
	}
	if err == nil && uint64(len(found)) < listed {
		// The server passes over a damaged event in silence. Reading them all names it.
		err = j.records(ctx, state.FirstSeq, state.LastSeq, discard)
	}
	return found, err
}

// archivedOf returns a job's events among the first last, which are all archived.
func (j *Journal) archivedOf(ctx context.Context, id events.JobID, last uint64) (found []record, err error) {
	if last == 0 {
		return nil, nil
	}
	segments, err := j.segments(ctx)
	if err != nil {
		return nil, err
	}
	next := uint64(1)
	for _, s := range segments {
		if next > last || s.first() > next {
			break
		}
		if s.last() >= next && s.Jobs.Contains(id) {
			run, err := j.archived(ctx, next, min(last, s.last()))
			if err != nil {
				return nil, err
			}
			for _, rec := range run {
				if rec.job == id {
					rec.payload = slices.Clone(rec.payload) // lets go of the segment
					found = append(found, rec)
				}
			}
			next += uint64(len(run))
		} else {
			next = max(next, s.last()+1)
		}
	}
	if next <= last {
		return nil, missing(next, next)
	}
	return found, nil
}

// SeqAt returns the last event whose time is t or earlier, or 0 if there is none.
func (j *Journal) SeqAt(ctx context.Context, t events.Time) (uint64, error) {
	extent, err := j.Extent(ctx)
	if err != nil {
		return 0, err
	}
	low, high := uint64(0), extent.Last
	if extent.FirstHot > 1 {
		segments, err := j.segments(ctx)
		if err != nil {
			return 0, err
		}
		for _, s := range segments {
			if s.LastTime <= t {
				low = max(low, s.last())
			} else {
				high = min(high, s.last())
			}
		}
	}
	for low < high {
		middle := high - (high-low)/2
		at, err := j.timeOf(ctx, middle)
		if err != nil {
			return 0, err
		}
		if at <= t {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return high, nil
}

func (j *Journal) timeOf(ctx context.Context, seq uint64) (events.Time, error) {
	rec, err := j.record(ctx, seq)
	if err != nil {
		return 0, err
	}
	e, err := rec.decode()
	if err != nil {
		return 0, err
	}
	return e.Head().Time, nil
}
