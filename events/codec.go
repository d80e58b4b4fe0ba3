package events

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// ErrNewerFormat is returned for an event in a format after [Format].
var ErrNewerFormat = errors.New("written by a newer release of Muster")

// Encode returns the payload of a stamped event: a msgpack map with the same
// names as its JSON.
func Encode(e Event) ([]byte, error) {
	payload, err := Marshal(e)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.Kind(), err)
	}
	return payload, nil
}

// Decode reads the payload of an event. The caller sets Seq.
func Decode(payload []byte) (Event, error) {
	version, kind, err := identify(payload)
	if err != nil {
		return nil, fmt.Errorf("not a Muster event: %w", err)
	}
	if version > Format {
		return nil, fmt.Errorf("event format %d was %w, and this one reads format %d: upgrade", version, ErrNewerFormat, Format)
	}
	var e Event
	if blank, known := blanks[kind]; known {
		e = blank()
	} else {
		e = new(Unknown)
	}
	if err := Unmarshal(payload, e); err != nil {
		return nil, fmt.Errorf("decoding a %q event: %w", kind, err)
	}
	return e, nil
}

// identify finds a payload's version and type, which Encode writes first.
func identify(payload []byte) (version int, kind Type, err error) {
	d := openDecoder(payload)
	defer d.close()
	n, err := d.DecodeMapLen()
	for ; err == nil && n > 0 && (version == 0 || kind == ""); n-- {
		var text string
		switch text, err = d.DecodeString(); {
		case err != nil:
		case text == "v":
			version, err = d.DecodeInt()
		case text == "type":
			text, err = d.DecodeString()
			kind = Type(text)
		default:
			err = d.Skip()
		}
	}
	if err == nil && (version < 1 || kind == "") {
		err = errors.New(`it lacks "v" or "type"`)
	}
	return version, kind, err
}

// Marshal encodes one of Muster's values as msgpack, under its JSON names.
func Marshal(value any) ([]byte, error) {
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	buf := bytes.NewBuffer(make([]byte, 0, 160))
	enc.Reset(buf)
	enc.SetCustomStructTag("json")
	enc.SetSortMapKeys(true)
	enc.UseCompactInts(true)
	err := enc.Encode(value)
	return buf.Bytes(), err
}

// Unmarshal decodes what [Marshal] wrote into the value that into points to.
// It skips fields that it does not know.
func Unmarshal(data []byte, into any) error {
	d := openDecoder(data)
	defer d.close()
	return d.Decode(into)
}

type decoder struct {
	*msgpack.Decoder
	source bytes.Reader
}

var decoders = sync.Pool{New: func() any { return &decoder{Decoder: msgpack.NewDecoder(nil)} }}

func openDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.source.Reset(data)
	d.Reset(&d.source)
	d.SetCustomStructTag("json")
	return d
}

func (d *decoder) close() {
	d.source.Reset(nil)
	decoders.Put(d)
}

func decodeText(dec *msgpack.Decoder, into encoding.TextUnmarshaler) error {
	text, err := dec.DecodeString()
	if err != nil {
		return err
	}
	return into.UnmarshalText([]byte(text))
}

// unquote lets a JSON scalar that needs no escapes be given with quotes or without.
func unquote(data []byte) []byte { return bytes.Trim(data, `"`) }
