package dispatcher

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A process is quiet while it allocates less than trickle between two looks.
	trickle = 4 << 20
	// burst is how much allocation makes it worth handing memory back, once the process is quiet.
	burst = 256 << 20
	// puddle is the most that is allocated while the collector rests.
	puddle = 64 << 20
)

// collector fits Go's garbage collection to a dispatcher that holds a long queue and is often idle.
type collector struct {
	// The process's total of allocated bytes at the last look, when memory was last handed back, and when the rest began.
	allocated, freed, restingFrom uint64
	// percent is the setting to go back to, while resting.
	percent int
}

func (t *term) tendMemory() {
	var c collector
	defer c.wake()
	for pause(t.ctx, time.Second) == nil {
		c.look()
	}
}

func (c *collector) look() {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	total := sample[0].Value.Uint64()
	quiet := total-c.allocated < trickle
	if c.allocated = total; quiet && total-c.freed >= burst {
		debug.FreeOSMemory()
		c.freed = total
	}
	switch {
	case c.percent > 0 && (!quiet || total-c.restingFrom > puddle):
		c.wake()
	case c.percent <= 0 && quiet && c.freed > 0:
		// Otherwise Go marks the whole heap every two minutes, which costs more than all else that an idle dispatcher does.
		c.percent, c.restingFrom = debug.SetGCPercent(-1), total
	}
}

func (c *collector) wake() {
	if c.percent > 0 {
		debug.SetGCPercent(c.percent)
		c.percent = 0
	}
}
