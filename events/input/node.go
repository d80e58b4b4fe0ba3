package input

import "strconv"

type kind uint8

const (
	kindNull kind = iota
	kindScalar
	kindList
	kindMap
)

// node is a value of a YAML or JSON document, with its aliases and merges resolved.
type node struct {
	kind     kind
	anchored bool
	line     int
	// text is a scalar as it was typed, and also a null that YAML spelled out.
	text string
	// kids are a list's items, or a map's keys and values in turn.
	kids []node
}

// pairs yields the keys and values of a map.
func (n *node) pairs(yield func(key, value *node) bool) {
	for i := 0; n.kind == kindMap && i < len(n.kids); i += 2 {
		if !yield(&n.kids[i], &n.kids[i+1]) {
			return
		}
	}
}

// lookup finds a key of a map, or returns nils.
func (n *node) lookup(name string) (key, value *node) {
	for key, value := range n.pairs {
		if key.text == name {
			return key, value
		}
	}
	return nil, nil
}

// lineOf is the line of the value at a path of keys and list indexes, or of as much of the path as is there.
func (n *node) lineOf(path ...string) int {
	line := n.line
	for _, step := range path {
		key, value := n.lookup(step)
		if i, err := strconv.Atoi(step); err == nil && n.kind == kindList && i < len(n.kids) {
			key, value = &n.kids[i], &n.kids[i]
		}
		if key == nil {
			break
		}
		n, line = value, key.line
	}
	return line
}

func (n *node) describe() string {
	switch n.kind {
	case kindList:
		return "a list"
	case kindMap:
		return "a map"
	case kindScalar:
		return quote(n.text)
	default:
		return "nothing"
	}
}

// refuseRepeats checks that no key of the map n comes twice.
func (s source) refuseRepeats(n *node) error {
	if len(n.kids) <= 2 {
		return nil
	}
	first := map[string]int{}
	for key := range n.pairs {
		if line, seen := first[key.text]; seen {
			return s.invalid(key.line, "%s is given twice, first on line %d", quote(key.text), line)
		}
		first[key.text] = key.line
	}
	return nil
}
