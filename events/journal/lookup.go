package journal

import (
	"context"
	"slices"
	"strconv"

	"github.com/muster/muster/events"
)

// Job returns the "job." events of one job, in order. It reads only the job's
// subjects, and the archive segments whose index lists the job.
func (j *Journal) Job(ctx context.Context, id events.JobID) ([]events.Event, error) {
	before, err := j.wholeState(ctx)
	if err != nil || before.LastSeq == 0 {
		return nil, err
	}
	var hot []record
	filter := events.SubjectPrefix + "job." + strconv.FormatUint(uint64(id), 10) + ".*"
	err = j.each(ctx, scan{stream: events.Stream, filter: filter, from: before.FirstSeq, to: before.LastSeq}, func(m message) error {
		rec, err := recordOf(&m)
		hot = append(hot, rec)
		return err
	})
	if err != nil {
		return nil, err
	}
	// What was purged during the scan is taken from the archive instead.
	after, err := j.Extent(ctx)
	if err != nil {
		return nil, err
	}
	found, err := j.archivedOf(ctx, id, after.FirstHot-1)
	if err != nil {
		return nil, err
	}
	found = append(found, slices.DeleteFunc(hot, func(r record) bool { return r.Seq < after.FirstHot })...)
	list := make([]events.Event, len(found))
	for i := range found {
		if list[i], err = found[i].decode(); err != nil {
			return nil, err
		}
	}
	return list, nil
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
