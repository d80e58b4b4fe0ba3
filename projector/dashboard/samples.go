package dashboard

import (
	"net/http"
	"sort"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector/cost"
)

const (
	mostSamples = 800
	finestStep  = 50 * events.Millisecond
)

// sample is the state from one moment until the next sample's, as the charts draw it.
type sample struct {
	// At is in milliseconds since 1970.
	At      int64   `json:"at"`
	Waiting int     `json:"waiting"`
	Running int     `json:"running"`
	Spent   float64 `json:"spent"`
	// Rate is the fleet's price per hour.
	Rate float64 `json:"rate"`
	// view is shown at once while the slider moves, until the exact one is ready.
	view *view
}

// samples keeps the last state of each step of time in which anything
// happened. The step doubles whenever there are too many, so a log of any
// length takes the same memory, and quiet stretches take none.
type samples struct {
	list []sample
	step events.Duration
}

func millis(t events.Time) int64 { return int64(t) / int64(events.Millisecond) }

func (s *samples) bucket(at int64) int64 {
	return at / int64(max(s.step, finestStep)/events.Millisecond)
}

// before samples the ledger if the next event falls in a later step.
func (s *samples) before(next events.Time, ledger *cost.Ledger) {
	state := ledger.State()
	if state.Seq() == 0 || s.bucket(millis(next)) == s.bucket(millis(state.Time())) {
		return
	}
	taken := take(ledger)
	taken.view, _ = viewOf(state, events.StatusQuery{})
	for s.list = append(s.list, taken); len(s.list) > mostSamples; {
		s.step = 2 * max(s.step, finestStep)
		var kept []sample
		for i, one := range s.list {
			if i == 0 || i == len(s.list)-1 || s.bucket(one.At) != s.bucket(s.list[i+1].At) {
				kept = append(kept, one)
			}
		}
		s.list = kept
	}
}

func take(ledger *cost.Ledger) sample {
	state := ledger.State()
	counts := state.Counts()
	taken := sample{At: millis(state.Time()), Waiting: counts.Queued + counts.Locked, Running: counts.Running, Spent: ledger.Report(0).Total}
	for _, i := range state.Instances() {
		if now, _ := i.State(); now != events.StateRequested {
			taken.Rate += i.Machine().Price
		}
	}
	return taken
}

// near is the view of the last sample at or before a moment, or nil.
func (s *samples) near(at int64) *view {
	if i := sort.Search(len(s.list), func(i int) bool { return s.list[i].At > at }); i > 0 {
		return s.list[i-1].view
	}
	return nil
}

type series struct {
	Samples []sample `json:"samples"`
	// Read and Length say how far the reading of the log has got.
	Read   uint64 `json:"read"`
	Length uint64 `json:"length"`
}

func (d *Dashboard) series(*http.Request) (series, error) {
	h, err := d.past()
	if err != nil {
		return series{}, err
	}
	h.mu.Lock() // taking a sample charges the ledger
	defer h.mu.Unlock()
	out := series{Samples: append([]sample{}, h.samples.list...), Read: h.ledger.State().Seq(), Length: h.length}
	if out.Read > 0 {
		out.Samples = append(out.Samples, take(h.ledger))
	}
	return out, h.err
}
