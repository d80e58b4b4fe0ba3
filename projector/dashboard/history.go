package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/projector/cost"
)

// unwatched is how long a history outlives its last request. It is a second
// fold of the log, so it is not kept for nobody.
const unwatched = 5 * time.Minute

// history follows the log from its first event, and keeps what the charts and the slider need.
type history struct {
	journal *journal.Journal
	cancel  context.CancelFunc
	idle    *time.Timer
	done    chan struct{}

	mu      sync.RWMutex
	ledger  *cost.Ledger
	samples samples
	marks   marks
	// length is the log's length when the reading began, or 0 before that is known.
	length uint64
	err    error

	cursor cursor
}

func readHistory(j *journal.Journal) *history {
	ctx, cancel := context.WithCancel(context.Background())
	h := &history{journal: j, cancel: cancel, done: make(chan struct{}), ledger: cost.NewLedger(cost.Query{By: cost.ByInstanceType})}
	h.idle = time.AfterFunc(unwatched, cancel)
	go func() {
		defer close(h.done)
		err := h.follow(ctx)
		if ctx.Err() != nil {
			h.release()
			return
		}
		h.mu.Lock()
		h.err = err
		h.mu.Unlock()
		<-ctx.Done()
		h.release()
	}()
	return h
}

// keep puts off the history's end, and reports whether it was in time.
func (h *history) keep() bool {
	if !h.idle.Stop() {
		return false
	}
	h.idle.Reset(unwatched)
	return true
}

func (h *history) stop() {
	h.idle.Stop()
	h.cancel()
	<-h.done
}

func (h *history) release() {
	h.mu.Lock()
	h.ledger, h.samples, h.marks = cost.NewLedger(cost.Query{}), samples{}, marks{}
	h.mu.Unlock()
	h.cursor.Lock()
	h.cursor.state = nil
	h.cursor.Unlock()
}

func (h *history) follow(ctx context.Context) error {
	extent, err := h.journal.Extent(ctx)
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.length = extent.Last
	h.mu.Unlock()
	for e, err := range h.journal.Follow(ctx, 1) {
		if err == nil {
			err = h.apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *history) apply(e events.Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples.before(e.Head().Time, h.ledger)
	if err := h.ledger.Apply(e); err != nil {
		return err
	}
	return h.marks.after(h.ledger.State())
}

// head shows read the latest state that the history has reached.
func (h *history) head(read func(*projector.State)) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.err == nil {
		read(h.ledger.State())
	}
	return h.err
}
