package dispatcher

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTheCollectorRestsOnlyWhileLittleIsAllocated(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(80))
	percent := func() int {
		p := debug.SetGCPercent(-1)
		debug.SetGCPercent(p)
		return p
	}
	c := collector{freed: 1}
	rest := func() {
		for range 3 {
			c.look()
		}
	}
	rest()
	equal(t, "at rest", percent(), -1)
	runtime.KeepAlive(make([]byte, 4*trickle))
	c.look()
	equal(t, "after a flood", percent(), 80)

	rest()
	drips := 0
	for ; percent() < 0 && drips < 1000; drips++ {
		runtime.KeepAlive(make([]byte, trickle/4))
		c.look()
	}
	if most := 4*puddle/trickle + 1; drips > most || drips < most/2 {
		t.Errorf("it woke after %d drips, want about %d", drips, most)
	}
}
