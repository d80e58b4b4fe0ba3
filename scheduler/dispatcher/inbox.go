package dispatcher

import (
	"sync"

	"github.com/muster/muster/scheduler/internal/loop"
)

// inbox gathers the inputs of the next turn. Those who put them in bound their own number.
type inbox struct {
	// arrived holds a token while there may be inputs.
	arrived chan struct{}

	mu     sync.Mutex
	inputs []loop.Input
	closed bool
}

// put never blocks. The input's Done is called exactly once, with no scheduler if the term is over.
func (b *inbox) put(in loop.Input) {
	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.inputs = append(b.inputs, in)
	}
	b.mu.Unlock()
	if !closed {
		signal(b.arrived)
	} else if in.Done != nil {
		in.Done(nil, errRebuilding)
	}
}

// take moves the inputs to the end of list.
func (b *inbox) take(list []loop.Input) []loop.Input {
	b.mu.Lock()
	defer b.mu.Unlock()
	list = append(list, b.inputs...)
	clear(b.inputs)
	b.inputs = b.inputs[:0]
	return list
}

// close returns the inputs that no turn will take.
func (b *inbox) close() []loop.Input {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	return b.take(nil)
}

// signal leaves a token in a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
