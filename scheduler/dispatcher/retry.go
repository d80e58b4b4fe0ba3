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
// The state keeps too little of an ended job for that, so the jobs are read from the log.
func (t *term) retry(ctx context.Context, c *call, sel events.Selector) (events.Receipt, error) {
	sel, err := c.scoped(sel)
	if err != nil {
		return events.Receipt{}, err
	}
	anyCancelled := false
	chosen, err := query(ctx, t, func(s *projector.State) (map[events.JobID]bool, error) {
		anyCancelled = s.Counts().Cancelled > 0
		return retriable(s, sel)
	})
	if err != nil {
		return events.Receipt{}, err
	}
	jobs, err := t.additions(ctx, chosen)
	jobs = slices.DeleteFunc(jobs, func(j *events.JobAdded) bool {
		chosen[j.Job] = (sel.Tag == "" || slices.Contains(j.Tags, sel.Tag)) && (sel.Parent == 0 || sel.Parent == j.Parent)
		return !chosen[j.Job]
	})
	if err == nil && len(jobs) == 0 {
		err = events.Errorf(events.CodeConflict, "nothing to retry: there is no failed job among %s", events.Printable(sel.String(), 200))
	}
	if err == nil && anyCancelled {
		var dependents []*events.JobAdded
		if chosen, err = t.dependents(ctx, chosen, jobs); err == nil {
			dependents, err = t.additions(ctx, chosen)
		}
		jobs = append(jobs, dependents...)
	}
	if err != nil {
		return events.Receipt{}, err
	}
	slices.SortFunc(jobs, func(a, b *events.JobAdded) int { return cmp.Compare(a.Job, b.Job) })
	stored, maxParallel, err := t.borrow(ctx, jobs)
	if err != nil {
		return events.Receipt{}, err
	}
	p, err := plan.Retry(jobs, maxParallel, func(id events.JobID) (*events.JobAdded, error) { return t.addition(ctx, id) })
	if err != nil {
		return events.Receipt{}, err
	}
	return t.accept(ctx, c, p, stored, nil)
}

// retriable picks the selected jobs that failed or, of named jobs none of which did, those that were cancelled.
// Only the log knows the tags and parent of a forgotten job, so it includes those that may not match.
func retriable(s *projector.State, sel events.Selector) (map[events.JobID]bool, error) {
	counts, err := s.Tally(sel)
	want := events.Failed
	switch {
	case err != nil:
		return nil, err
	case counts.Failed == 0 && counts.Cancelled > 0 && len(sel.Jobs) > 0:
		want = events.Cancelled
	}
	chosen := map[events.JobID]bool{}
	jobs, _ := s.Select(sel)
	for j := range jobs {
		if j.State() == want {
			chosen[j.ID()] = true
		}
	}
	if sel.Tag != "" {
		// The tag's own counts include forgotten jobs.
		if counts, _ = s.Tally(events.Selector{Tag: sel.Tag}); want == events.Failed && counts.Failed == len(chosen) {
			return chosen, nil
		}
	}
	span := sel.Jobs.Sorted()
	if len(span) == 0 && sel.Parent < s.LastJob() {
		span = events.Ranges{{First: sel.Parent + 1, Last: s.LastJob()}}
	}
	for id := range span.All() {
		if s.Outcome(id) == want && s.Job(id) == nil && (sel.Submission == 0 || s.SubmissionOf(id) == sel.Submission) {
			chosen[id] = true
		}
	}
	return chosen, nil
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
