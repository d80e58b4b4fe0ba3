package dispatcher

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// retryChoice is what the state says about a request to retry.
type retryChoice struct {
	// answered is the receipt of an earlier try of the same request.
	answered *events.Receipt
	// jobs are to be repeated. Only the log knows the tags and parent of a forgotten job, so some may not match.
	jobs, cancelled map[events.JobID]bool
	anyCancelled    bool
	// passed is a job that needs no retry, as it has one that has not failed, and passedFor is that one.
	passed, passedFor events.JobID
}

// chooseRetries picks the selected jobs that failed or, of named jobs none of which did, those that were cancelled.
func chooseRetries(s *projector.State, key requestKey, sel events.Selector) (retryChoice, error) {
	c := retryChoice{jobs: map[events.JobID]bool{}, cancelled: map[events.JobID]bool{}, anyCancelled: s.Counts().Cancelled > 0}
	if u := s.Requested(key.by, key.id); u != nil {
		c.answered = &events.Receipt{Submission: u.ID(), First: u.Accepted().First, Count: u.Accepted().Count}
		return c, nil
	}
	jobs, err := s.Select(sel)
	if err != nil {
		return c, err
	}
	failed := 0
	for j := range jobs {
		if c.consider(s, j.ID()); j.State() == events.Failed {
			failed++
		}
	}
	// A tag's own counts include forgotten jobs.
	if counts, _ := s.Tally(events.Selector{Tag: sel.Tag}); sel.Tag == "" || len(sel.Jobs) > 0 || counts.Failed > failed {
		c.considerForgotten(s, sel)
	}
	if len(c.jobs) == 0 && len(sel.Jobs) > 0 {
		c.jobs, c.cancelled = c.cancelled, nil
	}
	return c, nil
}

func (c *retryChoice) consider(s *projector.State, id events.JobID) {
	switch latest := s.Latest(id); {
	case s.Outcome(latest) == events.Failed:
		c.jobs[latest] = true
	case s.Outcome(latest) == events.Cancelled:
		c.cancelled[latest] = true
	case latest != id && c.passed == 0 && s.Job(id) != nil:
		c.passed, c.passedFor = id, latest
	}
}

func (c *retryChoice) considerForgotten(s *projector.State, sel events.Selector) {
	span := sel.Jobs.Sorted()
	if len(span) == 0 && sel.Parent < s.LastJob() {
		span = events.Ranges{{First: sel.Parent + 1, Last: s.LastJob()}}
	}
	for id := range span.All() {
		outcome := s.Outcome(id)
		if (outcome == events.Failed || outcome == events.Cancelled) && s.Job(id) == nil && (sel.Submission == 0 || s.SubmissionOf(id) == sel.Submission) {
			c.consider(s, id)
		}
	}
}

// nothing is the refusal when no job is to be repeated.
func (c *retryChoice) nothing(sel events.Selector) error {
	because := "no job has failed among: " + events.Printable(sel.String(), 200)
	if c.passed != 0 {
		because = fmt.Sprintf("job %d was retried as job %d, which has not failed", c.passed, c.passedFor)
	}
	for _, left := range c.leftOut(nil, sel) {
		because += "; " + left
	}
	return events.Errorf(events.CodeConflict, "nothing to retry: %s", because)
}

// leftOut warns of a submission's cancelled jobs that are not repeated, as after run --halt.
func (c *retryChoice) leftOut(repeated []*events.JobAdded, sel events.Selector) []string {
	for _, j := range repeated {
		delete(c.cancelled, j.Job)
	}
	if sel.Submission == 0 || sel.Tag != "" || len(c.cancelled) == 0 {
		return nil
	}
	var ids events.Ranges
	for _, id := range slices.Sorted(maps.Keys(c.cancelled)) {
		ids = ids.Append(events.Range{First: id, Last: id})
	}
	return []string{"jobs that were cancelled are left out; to run those too: muster retry " + events.Printable(ids.String(), 200)}
}
