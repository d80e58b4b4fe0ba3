package projector

import (
	"math/bits"

	"github.com/muster/muster/events"
)

// outcomes holds two bits for every job there has been: 0 while it has not
// ended, then 1, 2 or 3 for succeeded, failed or cancelled. It is what remains
// of a forgotten job.
type outcomes []uint64

const (
	perWord = 32
	lowBits = 0x5555555555555555
)

func (o *outcomes) set(id events.JobID, end place) {
	if missing := int(id/perWord) + 1 - len(*o); missing > 0 {
		*o = append(*o, make([]uint64, missing)...)
	}
	(*o)[id/perWord] |= uint64(end-succeeded+1) << (id % perWord * 2)
}

func (o outcomes) word(n events.JobID) uint64 {
	if n >= events.JobID(len(o)) {
		return 0
	}
	return o[n]
}

// get is the state that a job ended in, or "".
func (o outcomes) get(id events.JobID) events.State {
	if code := o.word(id/perWord) >> (id % perWord * 2) & 3; code != 0 {
		return placeStates[succeeded+place(code)-1]
	}
	return ""
}

// count adds the jobs of r to c, with all that have not ended as queued.
func (o outcomes) count(r events.Range, c *events.Counts) {
	before := c.Ended()
	for n := r.First / perWord; n <= r.Last/perWord; n++ {
		word := o.word(n)
		if n == r.First/perWord {
			word &= ^uint64(0) << (r.First % perWord * 2)
		}
		if n == r.Last/perWord {
			word &= ^uint64(0) >> (62 - r.Last%perWord*2)
		}
		low, high := word&lowBits, word>>1&lowBits
		c.Succeeded += bits.OnesCount64(low &^ high)
		c.Failed += bits.OnesCount64(high &^ low)
		c.Cancelled += bits.OnesCount64(low & high)
	}
	c.Queued += r.Len() - (c.Ended() - before)
}

// next is the first job from id to last that has ended, or has not, as asked; else last+1.
func (o outcomes) next(id, last events.JobID, ended bool) events.JobID {
	for ; id <= last; id = (id/perWord + 1) * perWord {
		word := o.word(id / perWord)
		found := (word | word>>1) & lowBits
		if !ended {
			found ^= lowBits
		}
		if found >>= id % perWord * 2; found != 0 {
			return min(last+1, id+events.JobID(bits.TrailingZeros64(found)/2))
		}
	}
	return last + 1
}

// Outcome is the state that a job ended in, also for a forgotten one, or "".
func (s *State) Outcome(id events.JobID) events.State { return s.outcomes.get(id) }
