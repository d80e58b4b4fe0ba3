// Package frame delimits values in a byte stream: each is msgpack after its
// length and checksum.
package frame

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/muster/muster/events"
)

const (
	headerSize = 8
	maxSize    = 64 << 20
)

// ErrDamaged is returned for bytes that [Write] did not write.
var ErrDamaged = errors.New("damaged frame")

// Write sends one value in a single write, and returns the bytes written.
func Write[T any](w io.Writer, value *T) (int, error) {
	body, err := events.Marshal(value)
	if err != nil {
		return 0, err
	}
	data := make([]byte, headerSize, headerSize+len(body))
	binary.LittleEndian.PutUint32(data, uint32(len(body)))
	binary.LittleEndian.PutUint32(data[4:], crc32.ChecksumIEEE(body))
	return w.Write(append(data, body...))
}

// Read takes one value. It returns io.EOF only between values.
func Read[T any](r io.Reader, into *T) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size == 0 || size > maxSize {
		return ErrDamaged
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return io.ErrUnexpectedEOF
	}
	if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(header[4:]) {
		return ErrDamaged
	}
	return events.Unmarshal(body, into)
}
