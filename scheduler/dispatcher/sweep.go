package dispatcher

import (
	"maps"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
)

// sweepEvery is also the least time that a parcel outlives its use, so that a backup in progress finds it.
const sweepEvery = 5 * time.Minute

// sweepParcels drops the parcels that nothing needs.
func (t *term) sweepParcels() {
	var spare map[string]bool
	// The first sweep only marks, so a dispatcher that never runs for long drops what is past its age at once.
	for delay := 10 * time.Second; pause(t.ctx, delay) == nil; delay = sweepEvery {
		var err error
		if spare, err = t.sweep(spare, time.Now()); err != nil && t.ctx.Err() == nil {
			t.d.log.Warn("dropping stored submissions", "error", err)
		}
	}
}

// sweep drops the parcels that are spare now and were so before, or for
// output.max_age, and returns the other spare ones.
func (t *term) sweep(before map[string]bool, now time.Time) (map[string]bool, error) {
	stored, err := t.journal.Submissions(t.ctx)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	maxAge := t.d.config.Load().Output.MaxAge.Std()
	expired := func(p journal.Stored) bool { return maxAge > 0 && now.Sub(p.Time) > max(maxAge, sweepEvery) }
	var spare []journal.Stored
	err = t.readers.read(t.ctx, func(s *projector.State) {
		owners := t.parcels.ownersOf(s, stored)
		for _, p := range stored {
			// A parcel of no known submission may be that of a forgotten one that failed.
			counts := events.Counts{Failed: 1}
			if id, known := owners[p.Name]; known {
				counts, _ = s.Tally(events.Selector{Submission: id})
			}
			if counts.Live() == 0 && (counts.Failed+counts.Cancelled == 0 || expired(p)) {
				spare = append(spare, p)
			}
		}
	})
	if err == nil {
		err = t.confirmLead(t.ctx)
	}
	if err != nil {
		return nil, err
	}
	marked := map[string]bool{}
	for _, p := range spare {
		if !before[p.Name] && (before != nil || !expired(p)) {
			marked[p.Name] = true
		} else if err := t.journal.DeleteSubmission(t.ctx, p.Name); err != nil {
			return marked, err
		}
	}
	return marked, nil
}

// ownersOf returns the submissions of those stored parcels whose submission is
// remembered or was seen by this term, and forgets the parcels that are gone.
func (ps *parcels) ownersOf(s *projector.State, stored []journal.Stored) map[string]events.SubmissionID {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for id := s.LastSubmission(); id > 0; id-- {
		if u := s.Submission(id); u != nil {
			ps.owners[u.Accepted().Stored] = id
		}
	}
	owners := make(map[string]events.SubmissionID, len(stored))
	for _, p := range stored {
		if id, known := ps.owners[p.Name]; known {
			owners[p.Name] = id
		}
	}
	ps.owners = maps.Clone(owners)
	return owners
}
