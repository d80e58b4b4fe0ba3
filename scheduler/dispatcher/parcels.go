package dispatcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/scheduler"
	"github.com/muster/muster/scheduler/internal/plan"
)

// cacheBytes bounds the setups that are kept in memory, by their stored size.
const cacheBytes = 32 << 20

// parcel is what is stored of a submission outside the log. It needs no other parcel.
type parcel struct {
	Plan   []byte `json:"plan"`
	Setups []byte `json:"setups,omitempty"`
	// Borrowed holds, for a retry, copies of the setups of the submissions that it repeats.
	Borrowed []borrowed `json:"borrowed,omitempty"`
}

type borrowed struct {
	From   events.SubmissionID `json:"from"`
	Setups []byte              `json:"setups"`
}

// setupsOf returns the setups that a job's SetupFrom names.
func (p *parcel) setupsOf(from events.SubmissionID) []byte {
	for _, b := range p.Borrowed {
		if b.From == from {
			return b.Setups
		}
	}
	return p.Setups
}

// parcels stores and fetches parcels, and remembers their setups.
type parcels struct {
	journal  *journal.Journal
	fetching singleflight.Group

	mu     sync.Mutex
	cached map[setupsKey]*plan.Setups
	bytes  int
	// owners has the submission of each parcel that is known to have one.
	owners map[string]events.SubmissionID
}

// setupsKey has a from of 0 for a parcel's own setups.
type setupsKey struct {
	name string
	from events.SubmissionID
}

func newParcels(j *journal.Journal) *parcels {
	return &parcels{journal: j, cached: map[setupsKey]*plan.Setups{}, owners: map[string]events.SubmissionID{}}
}

// put stores a parcel under a new name.
func (ps *parcels) put(ctx context.Context, p *parcel) (name string, err error) {
	data, err := events.Marshal(p)
	if err != nil {
		return "", err
	}
	name = rand.Text()
	return name, ps.journal.PutSubmission(ctx, name, data)
}

func (ps *parcels) get(ctx context.Context, name string) (*parcel, error) {
	data, err := ps.journal.Submission(ctx, name)
	if err != nil {
		return nil, err
	}
	var p parcel
	if err := events.Unmarshal(data, &p); err != nil {
		return nil, fmt.Errorf("reading the stored submission %s: %w", name, err)
	}
	return &p, nil
}

// setups returns the setups, stored by the submission from, that a submission's jobs use.
func (ps *parcels) setups(ctx context.Context, accepted *events.ClusterSubmitted, from events.SubmissionID) (*plan.Setups, error) {
	key := setupsKey{name: accepted.Stored}
	if from != accepted.Submission {
		key.from = from
	}
	ps.mu.Lock()
	setups := ps.cached[key]
	ps.mu.Unlock()
	if setups != nil {
		return setups, nil
	}
	fetched, err, _ := ps.fetching.Do(fmt.Sprint(key), func() (any, error) {
		p, err := ps.get(ctx, key.name)
		if err != nil {
			return nil, err
		}
		data := p.setupsOf(key.from)
		setups, err := plan.DecodeSetups(data)
		if err == nil {
			ps.remember(key, setups, len(data))
		}
		return setups, err
	})
	setups, _ = fetched.(*plan.Setups)
	return setups, err
}

// remember caches setups, and makes room by forgetting the others.
func (ps *parcels) remember(key setupsKey, setups *plan.Setups, size int) {
	const overhead = 1 << 10
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.bytes += size + overhead; ps.bytes > cacheBytes {
		clear(ps.cached)
		ps.bytes = min(size, cacheBytes/2)
	}
	ps.cached[key] = setups
}

func (ps *parcels) own(name string, id events.SubmissionID) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.owners[name] = id
}

// Load fetches the plan of a submission whose jobs are still to be added.
func (t *term) Load(id events.SubmissionID, stored string) {
	t.tasks.Go(func() {
		for delay := time.Second; ; delay = min(2*delay, time.Minute) {
			var loaded *plan.Plan
			p, err := t.parcels.get(t.ctx, stored)
			if err == nil {
				loaded, err = plan.Decode(p.Plan)
			}
			if err == nil {
				t.post(func(s *scheduler.Scheduler) { s.Loaded(id, loaded) })
				return
			}
			if t.ctx.Err() == nil {
				t.d.log.Error("the rest of a submission's jobs cannot be added until its plan can be read", "submission", id, "error", err)
			}
			if pause(t.ctx, delay) != nil {
				return
			}
		}
	})
}
