package dispatcher

import (
	"time"

	"github.com/muster/muster/events"
)

const (
	// stepThreshold is the least jump of the wall clock that counts as a step.
	stepThreshold = events.Second
	// slewDivisor makes the clock run a twentieth slow while it is ahead of the wall clock.
	slewDivisor = 20
)

// reading is one look at the machine's two clocks.
type reading struct {
	wall events.Time
	// steady only ever grows, and stands still while the machine is suspended.
	steady events.Duration
}

var processStart = time.Now()

func readClocks() reading {
	now := time.Now()
	return reading{wall: events.TimeOf(now), steady: events.Duration(now.Sub(processStart))}
}

// clock gives the scheduler its time: the wall clock's, except that it never goes back.
type clock struct {
	now    events.Time
	steady events.Duration
}

// newClock starts at r, or at floor if that is later.
func newClock(r reading, floor events.Time) clock {
	return clock{now: max(r.wall, floor), steady: r.steady}
}

// advance moves the clock to r. It returns how much time really passed since
// the last reading, and by how much the wall clock jumped ahead of that.
func (c *clock) advance(r reading) (passed, step events.Duration) {
	passed = r.steady - c.steady
	if ahead := r.wall.Sub(c.now) - passed; ahead >= stepThreshold {
		step = ahead
	}
	c.now = max(r.wall, c.now.Add(passed-passed/slewDivisor))
	c.steady = r.steady
	return passed, step
}
