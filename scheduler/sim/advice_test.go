package sim

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scheduler"
)

func TestWhyNamesTheWaysOutOfADrainThatWaitsForASupervisor(t *testing.T) {
	// A supervisor that starts anew submits its two leaves again.
	for mode, jobs := range map[events.Mode]int{events.ModeRun: 3, events.ModeKill: 5} {
		t.Run(string(mode), func(t *testing.T) {
			w := inspected(t, `
config:
  instance_types: [{name: S, cpus: 1, memory: 8G, price: 0.10}]
  max_instances: 1
jobs:
  - {name: boss, supervisor: true, runtime: 1s, children: [{name: leaf, count: 2, runtime: 1m}]}
timeline:
  - {at: 1m, instance: i-1, mode: drain}
`)
			advises := func(at events.Duration) bool {
				advance(t, w, at)
				const secondLeaf = 3
				why, err := w.leaders[0].state.Why(secondLeaf, w.now)
				if err != nil || why.Reason != events.ReasonClusterAtCapacity {
					t.Fatalf("at %s the second leaf has the reason %q, and the error is %v", at, why.Reason, err)
				}
				return strings.Contains(why.Advice, "muster instances "+string(mode)+" i-1")
			}
			if before, after := advises(45*events.Second), advises(events.Hour); before || !after {
				t.Errorf("advised before the drain: %v; after it: %v", before, after)
			}
			w.request(func(s *scheduler.Scheduler) error { return s.SetMode(user, "i-1", mode) }, nil)
			advance(t, w, 0)
			if counts := w.leaders[0].state.Counts(); counts.Succeeded != jobs || !w.over() {
				t.Errorf("after following the advice: %+v", counts)
			}
		})
	}
}
