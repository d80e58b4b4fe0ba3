package dispatcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

const (
	// readPatience is how long a query waits for its turn at the state.
	readPatience = 4 * time.Second
	// longestWait is the longest that a wait goes unanswered.
	longestWait = events.Minute
	// mostRecalled bounds the forgotten jobs that one status reads from the log.
	mostRecalled = 100
)

// query runs a view on the committed state.
func query[Answer any](ctx context.Context, t *term, view func(*projector.State) (Answer, error)) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	if failure := t.readers.read(ctx, func(s *projector.State) { answer, err = view(s) }); failure != nil {
		return answer, failure
	}
	return answer, err
}

func (t *term) info(ctx context.Context, _ *call, _ nothing) (events.Info, error) {
	info, err := query(ctx, t, func(s *projector.State) (events.Info, error) {
		return events.Info{Cluster: s.Cluster(), Name: t.d.name, Release: t.d.options.Release, Epoch: s.Epoch(), Seq: s.Seq(), Paused: s.Paused()}, nil
	})
	if web := t.d.web; web != nil {
		info.HTTP, info.Dashboard = web.url, t.dashboard.Link(web.url)
	}
	return info, err
}

func (t *term) instances(ctx context.Context, _ *call, _ nothing) (events.Fleet, error) {
	return query(ctx, t, func(s *projector.State) (events.Fleet, error) { return s.Fleet(), nil })
}

func (t *term) why(ctx context.Context, _ *call, q events.JobQuery) (events.Why, error) {
	why, err := query(ctx, t, func(s *projector.State) (events.Why, error) {
		// The scheduler's clock is the later one after the wall clock has been set back.
		return s.Why(q.Job, max(t.d.options.clocks().wall, events.Time(t.now.Load())))
	})
	if errors.Is(err, projector.ErrForgotten) {
		return t.recall(ctx, q.Job)
	}
	return why, err
}

func (t *term) recall(ctx context.Context, id events.JobID) (events.Why, error) {
	history, err := t.journal.Job(ctx, id)
	if err != nil {
		return events.Why{}, err
	}
	return projector.Recall(history)
}

func (t *term) status(ctx context.Context, _ *call, q events.StatusQuery) (events.Status, error) {
	if q.Limit <= 0 || q.Limit > events.MaxStatusJobs {
		q.Limit = events.MaxStatusJobs
	}
	var forgotten []events.JobID
	status, err := query(ctx, t, func(s *projector.State) (status events.Status, err error) {
		if status, err = s.Status(q); errors.Is(err, projector.ErrForgotten) {
			return rememberedStatus(s, q, &forgotten)
		}
		return status, err
	})
	if err == nil && len(forgotten) > 0 {
		err = t.addRecalled(ctx, &status, q, forgotten)
	}
	for err == nil && len(status.Jobs) > 1 && statusBytes(status.Jobs) > t.room() {
		body, _ := json.Marshal(&status)
		if len(body) <= t.room() {
			break
		}
		status.Jobs, status.More = status.Jobs[:len(status.Jobs)*3/4], true
	}
	return status, err
}

// statusBytes is more than the jobs take in either encoding.
func statusBytes(jobs []events.JobStatus) (n int) {
	const fixed, escaped = 1 << 10, 6
	for i := range jobs {
		j := &jobs[i]
		n += fixed + escaped*(len(j.Name)+len(j.Status)+len(j.Command)+len(j.Item)+len(j.By)+len(j.Tags)*events.MaxNameBytes)
	}
	return n
}

// rememberedStatus answers for the named jobs that are in memory, and lists the first of the others.
func rememberedStatus(s *projector.State, q events.StatusQuery, forgotten *[]events.JobID) (status events.Status, err error) {
	var remembered events.Ranges
	more := false
	for id := range q.Jobs.Sorted().All() {
		switch outcome := s.Outcome(id); {
		case outcome == "" || s.Job(id) != nil:
			remembered = remembered.Append(events.Range{First: id, Last: id})
		case len(q.States) > 0 && !slices.Contains(q.States, outcome):
		case len(*forgotten) < mostRecalled:
			*forgotten = append(*forgotten, id)
		default:
			more = true
		}
	}
	status = events.Status{Seq: s.Seq(), Counts: s.Counts(), Jobs: []events.JobStatus{}}
	if q.Jobs = remembered; len(remembered) > 0 {
		status, err = s.Status(q)
	}
	status.More = status.More || more
	return status, err
}

// addRecalled puts forgotten jobs among the ended ones.
func (t *term) addRecalled(ctx context.Context, status *events.Status, q events.StatusQuery, forgotten []events.JobID) error {
	for _, id := range forgotten {
		if len(status.Jobs) >= q.Limit {
			status.More = true
			break
		}
		why, err := t.recall(ctx, id)
		if err != nil {
			return err
		}
		if (q.Submission == 0 || q.Submission == why.Submission) && (q.Parent == 0 || q.Parent == why.Parent) &&
			(q.Tag == "" || slices.Contains(why.Tags, q.Tag)) {
			status.Jobs = append(status.Jobs, why.JobStatus)
		}
	}
	if ended := slices.IndexFunc(status.Jobs, func(j events.JobStatus) bool { return j.State.Ended() }); ended >= 0 {
		slices.SortFunc(status.Jobs[ended:], func(a, b events.JobStatus) int { return cmp.Compare(a.ID, b.ID) })
	}
	return nil
}

func (t *term) wait(ctx context.Context, c *call, q events.WaitQuery) (counts events.Counts, err error) {
	sel, err := c.scoped(q.Selector)
	if err != nil {
		return counts, err
	}
	if timeout := min(longestWait, *cmp.Or(q.Timeout, new(longestWait))); timeout > 0 {
		waiting, cancel := context.WithTimeout(ctx, timeout.Std())
		defer cancel()
		// The selected jobs cannot all have ended before as many more have ended in all.
		due := 0
		failure := t.await(waiting, func(s *projector.State) bool {
			if s.Counts().Ended() < due {
				return false
			}
			counts, err = s.Tally(sel)
			due = s.Counts().Ended() + counts.Live()
			return err != nil || counts.Live() == 0
		})
		if !errors.Is(failure, context.DeadlineExceeded) {
			return counts, cmp.Or(failure, err)
		}
	}
	return query(ctx, t, func(s *projector.State) (events.Counts, error) { return s.Tally(sel) })
}
