package events

import (
	"errors"
	"reflect"
)

const (
	maxNesting = 64
	// A payload's lists may take freeBytes, plus growth times its own size, once decoded.
	freeBytes = 16 << 20
	growth    = 48
	// largestElement is at least the size of anything that Muster keeps a list of.
	largestElement = 1 << 10
)

var (
	errCutShort = errors.New("msgpack: the data ends early")
	errTooDeep  = errors.New("msgpack: nested too deeply")
	errTooBig   = errors.New("msgpack: its lists would take too much memory")
)

// guard refuses data that could exhaust the stack or memory when decoded into a t.
// The msgpack library recurses without limit, and allocates whatever length a list declares.
func guard(data []byte, t reflect.Type) error {
	budget := freeBytes + growth*len(data)
	rough := walker{data: data}
	if err := rough.value(nil, 0); err != nil || rough.elements*largestElement <= budget {
		return err
	}
	exact := walker{data: data}
	if err := exact.value(t, 0); err != nil || exact.bytes <= budget {
		return err
	}
	return errTooBig
}
