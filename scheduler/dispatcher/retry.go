package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler/internal/plan"
)

// fewJobs is how many jobs are quicker to read one by one than by going through the log.
const fewJobs = 50

// retry submits the selected jobs that failed again, with the dependents that their failure cancelled.
// A job that has been retried stands for its latest retry, both here and where others wait for it.
// The state keeps too little of an ended job, so the jobs are read from the log.
func (t *term) retry(ctx context.Context, c *call, sel events.Selector) (events.Receipt, error) {
	sel, err := c.scoped(sel)
	if err != nil {
		return events.Receipt{}, err
	}
	// Two at once could each repeat the same job.
	if err := t.retrying.Acquire(ctx, 1); err != nil {
		return events.Receipt{}, err
	}
	defer t.retrying.Release(1)
	choice, err := query(ctx, t, func(s *projector.State) (retryChoice, error) { return chooseRetries(s, c.key, sel) })
	if err != nil {
		return events.Receipt{}, err
	} else if choice.answered != nil {
		return *choice.answered, t.awaitAdded(ctx, *choice.answered)
	}
	jobs, err := t.repeatable(ctx, &choice, sel)
	if err != nil {
		return events.Receipt{}, err
	}
	stored, maxParallel, err := t.borrow(ctx, jobs)
	if err != nil {
		return events.Receipt{}, err
	}
	p, err := plan.Retry(jobs, maxParallel, func(id events.JobID) (*events.JobAdded, error) {
		carrier, err := t.addition(ctx, id)
		if err != nil {
			return nil, err
		}
		return carrier, t.loop.Read(func(s *projector.State) { renew(s, carrier) })
	})
	if err != nil {
		return events.Receipt{}, err
	}
	receipt, err := t.accept(ctx, c, p, stored, nil)
	receipt.Warnings = append(receipt.Warnings, choice.leftOut(jobs, sel)...)
	return receipt, err
}

// repeatable reads the chosen jobs that match sel, and their dependents, in order.
func (t *term) repeatable(ctx context.Context, choice *retryChoice, sel events.Selector) ([]*events.JobAdded, error) {
	chosen := choice.jobs
	jobs, err := t.additions(ctx, chosen)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *events.JobAdded) bool {
		chosen[j.Job] = (sel.Tag == "" || slices.Contains(j.Tags, sel.Tag)) && (sel.Parent == 0 || sel.Parent == j.Parent)
		return !chosen[j.Job]
	})
	if len(jobs) == 0 {
		return nil, choice.nothing(sel)
	}
	if choice.anyCancelled {
		found, err := t.dependents(ctx, chosen, jobs)
		if err != nil {
			return nil, err
		}
		dependents, err := t.additions(ctx, found)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, dependents...)
	}
	slices.SortFunc(jobs, func(a, b *events.JobAdded) int { return cmp.Compare(a.Job, b.Job) })
	err = t.loop.Read(func(s *projector.State) {
		jobs = slices.DeleteFunc(jobs, func(j *events.JobAdded) bool { return s.Latest(j.Job) != j.Job })
		for _, j := range jobs {
			renew(s, j)
		}
	})
	return jobs, err
}

// renew points a job's dependencies at their latest retries.
func renew(s *projector.State, j *events.JobAdded) {
	j.After, j.AfterAny, j.AfterEach = s.Renewed(j.After), s.Renewed(j.AfterAny), s.Latest(j.AfterEach)
}

func (t *term) addition(ctx context.Context, id events.JobID) (*events.JobAdded, error) {
	history, err := t.journal.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(history) > 0 {
		if added, ok := history[0].(*events.JobAdded); ok {
			return added, nil
		}
	}
	return nil, events.Errorf(events.CodeNotFound, "the log does not say how job %d was added", id)
}

// additions reads the job.added events of these jobs.
func (t *term) additions(ctx context.Context, ids map[events.JobID]bool) (jobs []*events.JobAdded, err error) {
	missing := maps.Clone(ids)
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if !missing[id] {
			continue
		}
		added, err := t.addition(ctx, id)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, added)
		if delete(missing, id); len(missing) <= fewJobs {
			continue
		}
		for e, err := range t.journal.Read(ctx, added.Seq+1, 0) {
			if err != nil {
				return nil, err
			}
			if added, ok := e.(*events.JobAdded); ok && missing[added.Job] {
				jobs = append(jobs, added)
				if delete(missing, added.Job); len(missing) == 0 {
					break
				}
			}
		}
	}
	return jobs, nil
}

// dependents finds the jobs that were cancelled because one of these, or such a dependent, did not succeed.
func (t *term) dependents(ctx context.Context, roots map[events.JobID]bool, jobs []*events.JobAdded) (map[events.JobID]bool, error) {
	first := slices.MinFunc(jobs, func(a, b *events.JobAdded) int { return cmp.Compare(a.Seq, b.Seq) })
	found := map[events.JobID]bool{}
	for e, err := range t.journal.Read(ctx, first.Seq, 0) {
		if err != nil {
			return nil, err
		}
		if end, ok := e.(*events.JobEnded); ok && (roots[end.Dependency] || found[end.Dependency]) && !roots[end.Job] {
			found[end.Job] = true
		}
	}
	return found, nil
}

// borrow copies the setups that these jobs use into a new parcel, and finds the tightest max_parallel of their submissions.
func (t *term) borrow(ctx context.Context, jobs []*events.JobAdded) (stored *parcel, maxParallel int, err error) {
	stored = new(parcel)
	var (
		old      *parcel
		accepted *events.ClusterSubmitted
		copied   = map[events.SubmissionID]bool{}
	)
	for _, job := range jobs {
		if accepted == nil || accepted.Submission != job.Submission {
			if accepted, err = t.acceptance(ctx, job); err != nil {
				return nil, 0, err
			}
			if old, err = t.parcels.get(ctx, accepted.Stored); errors.Is(err, journal.ErrNoSubmission) {
				return nil, 0, events.Errorf(events.CodeNotFound, "the environment and script of job %d are no longer kept: submit it anew", job.Job)
			} else if err != nil {
				return nil, 0, err
			}
			if limit := accepted.MaxParallel; limit > 0 && (maxParallel == 0 || limit < maxParallel) {
				maxParallel = limit
			}
		}
		if from := cmp.Or(job.SetupFrom, job.Submission); !copied[from] {
			copied[from] = true
			stored.Borrowed = append(stored.Borrowed, borrowed{From: from, Setups: old.setupsOf(from)})
		}
	}
	return stored, maxParallel, nil
}

// acceptance finds the event that accepted a job's submission, which for a forgotten one is a little way up the log.
func (t *term) acceptance(ctx context.Context, job *events.JobAdded) (accepted *events.ClusterSubmitted, err error) {
	if err := t.loop.Read(func(s *projector.State) {
		if u := s.Submission(job.Submission); u != nil {
			accepted = u.Accepted()
		}
	}); err != nil || accepted != nil {
		return accepted, err
	}
	for end, window := job.Seq, uint64(64); end > 0; end, window = end-min(end, window), 4*window {
		for e, err := range t.journal.Read(ctx, end-min(end, window)+1, end) {
			if err != nil {
				return nil, err
			}
			if accepted, ok := e.(*events.ClusterSubmitted); ok && accepted.Submission == job.Submission {
				return accepted, nil
			}
		}
	}
	return nil, events.Errorf(events.CodeNotFound, "the log does not say how submission %d was accepted", job.Submission)
}
