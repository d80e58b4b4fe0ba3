package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

const (
	mostMarks   = 16
	closestMark = 100_000
)

// mark is a compressed snapshot to replay from.
type mark struct {
	seq  uint64
	time events.Time
	data []byte
}

// marks spreads snapshots evenly over the log. Their distance doubles whenever there are too many.
type marks struct {
	list     []mark
	distance uint64
}

func (m *marks) after(state *projector.State) error {
	if m.distance = max(m.distance, closestMark); state.Seq()%m.distance != 0 {
		return nil
	}
	var buf bytes.Buffer
	w := s2.NewWriter(&buf)
	if err := cmp.Or(state.WriteSnapshot(w), w.Close()); err != nil {
		return err
	}
	if m.list = append(m.list, mark{state.Seq(), state.Time(), buf.Bytes()}); len(m.list) > mostMarks {
		m.distance *= 2
		var kept []mark
		for _, one := range m.list {
			if one.seq%m.distance == 0 {
				kept = append(kept, one)
			}
		}
		m.list = kept
	}
	return nil
}

// cursor is the state that was last rewound to. Moving on from it is cheap.
type cursor struct {
	sync.Mutex
	state *projector.State
}

// rewind shows read the state as it was at a moment.
func (h *history) rewind(ctx context.Context, at events.Time, read func(*projector.State)) error {
	var from mark
	passed := false
	err := h.head(func(state *projector.State) {
		if passed = state.Time() <= at && h.length > 0 && state.Seq() >= h.length; passed {
			read(state)
		}
		for _, one := range h.marks.list {
			if one.time <= at {
				from = one
			}
		}
	})
	if passed || err != nil {
		return err
	}
	c := &h.cursor
	c.Lock()
	defer c.Unlock()
	if c.state == nil || c.state.Time() > at || c.state.Seq() < from.seq {
		if c.state = projector.New(); from.data != nil {
			if c.state, err = projector.ReadSnapshot(s2.NewReader(bytes.NewReader(from.data))); err != nil {
				return err
			}
		}
	}
	for e, err := range h.journal.Read(ctx, c.state.Seq()+1, 0) {
		if err != nil {
			return err
		}
		if e.Head().Time > at {
			break
		}
		if err := c.state.Apply(e); err != nil {
			c.state = nil
			return err
		}
	}
	read(c.state)
	return nil
}
