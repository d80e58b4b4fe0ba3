package plan

import (
	"encoding/binary"
	"errors"
	"slices"
)

// column is a list of numbers that is stored as one block.
type column []uint32

func (c column) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, []uint32(c))
}

func (c *column) UnmarshalBinary(data []byte) error {
	if len(data)%4 != 0 {
		return errors.New("a column is cut short")
	}
	*c = make(column, len(data)/4)
	_, err := binary.Decode(data, binary.LittleEndian, []uint32(*c))
	return err
}

// pool holds strings end to end, so that a million of them cost the garbage
// collector nothing.
type pool struct {
	Bytes []byte `json:"bytes"`
	Ends  column `json:"ends"`
}

func (p *pool) len() int { return len(p.Ends) }

func (p *pool) add(text string) {
	p.Bytes = append(grow(p.Bytes, len(text)), text...)
	p.Ends.add(len(p.Bytes))
}

func (c *column) add(n int) { *c = append(grow(*c, 1), uint32(n)) }

// grow doubles, where append would copy a large slice many more times.
func grow[S ~[]E, E any](s S, n int) S {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, len(s)+n)
}

func (p *pool) start(i int) int {
	if i == 0 {
		return 0
	}
	return int(p.Ends[i-1])
}

// at returns the i-th string without copying it.
func (p *pool) at(i int) []byte { return p.Bytes[p.start(i):p.Ends[i]] }

// strings copies out n strings from the i-th on.
func (p *pool) strings(i, n int) []string {
	base := p.start(i)
	block := string(p.Bytes[base:p.start(i+n)])
	list := make([]string, n)
	for k := range list {
		list[k] = block[p.start(i+k)-base : p.start(i+k+1)-base]
	}
	return list
}

func (p *pool) sound() bool { return slices.IsSorted(p.Ends) && p.start(p.len()) == len(p.Bytes) }
