package sim

import (
	"iter"
	"testing"

	"github.com/muster/muster/events"
)

// inspected returns a scenario's world at its start, with the invariants checked after every turn.
func inspected(t *testing.T, text string) *world {
	t.Helper()
	s, err := scenarioOf(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return s.newWorld(newInspector(t, 25))
}

// advance plays a world until a time since its start, or with 0 to its end.
func advance(t *testing.T, w *world, until events.Duration) *Result {
	t.Helper()
	if err := w.run(t.Context(), until); err != nil {
		t.Fatal(err)
	}
	return &Result{Log: w.log, End: w.now}
}

func play(t *testing.T, text string) *Result {
	t.Helper()
	return advance(t, inspected(t, text), 0)
}

func summaryOf(t *testing.T, r *Result) *Summary {
	t.Helper()
	summary, err := r.Summary()
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

// all picks the events of one type from a log.
func all[E events.Event](log []events.Event) (found []E) {
	for _, e := range log {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func reading(log []events.Event) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, e := range log {
			if !yield(e, nil) {
				return
			}
		}
	}
}
