package sim

import (
	"github.com/tidwall/btree"

	"github.com/muster/muster/events"
)

// agenda is the simulated clock, with everything that is due to happen. What
// is due at one instant happens in the order that it was put there.
type agenda struct {
	now   events.Time
	items *btree.BTreeG[appointment]
	made  uint64
}

type appointment struct {
	at  events.Time
	nth uint64
	do  func()
}

func newAgenda() agenda {
	before := func(a, b appointment) bool { return a.at < b.at || a.at == b.at && a.nth < b.nth }
	return agenda{now: epoch, items: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true})}
}

// after has do happen once d has passed.
func (a *agenda) after(d events.Duration, do func()) {
	a.made++
	a.items.Set(appointment{a.now.Add(max(d, 0)), a.made, do})
}

// next is when the next thing happens, or 0 if nothing does.
func (a *agenda) next() events.Time {
	first, _ := a.items.Min()
	return first.at
}

// catchUp does all that is due by now, also what that brings about.
func (a *agenda) catchUp() {
	for at := a.next(); at != 0 && at <= a.now; at = a.next() {
		first, _ := a.items.PopMin()
		first.do()
	}
}
