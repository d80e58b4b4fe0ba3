package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
)

// mark is how far the search for a cycle has got with a name or a group.
type mark uint8

const (
	unseen mark = iota
	onPath
	cleared
)

// step is a group on the search's path.
type step struct {
	group int
	// rest is the names that it still has to clear, the first of them from
	// entry number next on.
	rest []edge
	next int
}

type edge struct {
	key string
	to  *namesakes
}

// findCycle searches from groups to the names they wait for, and from a name
// to the groups of its entries. Each is visited once, so the cost follows the
// file's size and not the pairs of jobs.
func (b *Builder) findCycle(names map[string]*namesakes) error {
	marks := make([]mark, len(b.wants))
	var path []step
	enter := func(g int) {
		s := step{group: g}
		for key, ref := range b.wants[g].refs {
			if to := names[ref]; to != nil && to.mark != cleared {
				s.rest = append(s.rest, edge{key, to})
			}
		}
		marks[g] = onPath
		path = append(path, s)
	}
	for root := range b.wants {
		if marks[root] == unseen {
			enter(root)
		}
		for len(path) > 0 {
			s := &path[len(path)-1]
			if len(s.rest) == 0 {
				marks[s.group] = cleared
				path = path[:len(path)-1]
				continue
			}
			name := s.rest[0].to
			if name.mark == cleared || s.next == len(name.entries) {
				name.mark = cleared
				s.rest, s.next = s.rest[1:], 0
				continue
			}
			e := name.entries[s.next]
			s.next++
			switch g := int(b.t.Group[e]) - 1; {
			case g < 0 || marks[g] == cleared:
			case marks[g] == onPath:
				cycle := path[slices.IndexFunc(path, func(s step) bool { return s.group == g }):]
				return b.refuse(e, cycle[0].rest[0].key, describeCycle(cycle))
			default:
				enter(g)
			}
		}
	}
	return nil
}

func describeCycle(cycle []step) error {
	const shown = 20
	names := []string{cycle[len(cycle)-1].rest[0].to.name}
	for _, s := range cycle {
		names = append(names, s.rest[0].to.name)
	}
	if len(names) > shown {
		names = append(names[:shown-2], fmt.Sprintf("(%d more)", len(names)-shown+1), names[0])
	}
	for i, name := range names {
		names[i] = events.Printable(name, shownBytes)
	}
	return invalid("the jobs wait for each other in a cycle: %s", strings.Join(names, " -> "))
}
