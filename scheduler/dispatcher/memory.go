package dispatcher

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// burst is how many events make it worth handing memory back once they have stopped coming.
	burst = 100_000
	// The collector rests while less than trickle is allocated between two looks, and puddle in all.
	trickle, puddle = 1 << 20, 64 << 20
)

// collector fits Go's garbage collection to a dispatcher that holds a long queue
// and is often idle.
type collector struct {
	// seen is the log's length at the last look, and freed when memory was last handed back.
	seen, freed uint64
	// allocated is the process's total at the last look, and restingFrom when the rest began.
	allocated, restingFrom uint64
	// percent is the setting to go back to, while resting.
	percent int
}

func (t *term) tendMemory() {
	var c collector
	defer c.wake()
	for pause(t.ctx, time.Second) == nil {
		c.look(t.written.Load())
	}
}

func (c *collector) look(seq uint64) {
	if seq-c.seen < burst/100 && seq-c.freed >= burst {
		debug.FreeOSMemory()
		c.freed = seq
	}
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	total := sample[0].Value.Uint64()
	switch quiet := total-c.allocated < trickle; {
	case c.percent > 0 && (!quiet || total-c.restingFrom > puddle):
		c.wake()
	case c.percent <= 0 && quiet && c.freed > 0:
		// Otherwise Go marks the whole heap every two minutes, which costs more than all else that an idle dispatcher does.
		c.percent, c.restingFrom = debug.SetGCPercent(-1), total
	}
	c.seen, c.allocated = seq, total
}

func (c *collector) wake() {
	if c.percent > 0 {
		debug.SetGCPercent(c.percent)
		c.percent = 0
	}
}
