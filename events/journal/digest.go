package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"strconv"
	"strings"
)

// DigestHeader holds, on every event's message, the log's [Digest] up to and
// including that event.
const DigestHeader = "Muster-Digest"

// Digest is the running hash of a log. It is zero before the first event. After
// each event it is the SHA-256 of the digest before, the event's sequence
// number as 8 big-endian bytes, and its payload.
type Digest [sha256.Size]byte

// String gives d in hexadecimal.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

func parseDigest(text string) (d Digest, ok bool) {
	if len(text) != hex.EncodedLen(len(d)) {
		return d, false
	}
	_, err := hex.Decode(d[:], []byte(text))
	return d, err == nil
}

// Checkpoint pins a log up to one event. It is written "SEQUENCE:DIGEST".
type Checkpoint struct {
	Seq    uint64
	Digest Digest
}

func (c Checkpoint) String() string { return strconv.FormatUint(c.Seq, 10) + ":" + c.Digest.String() }

// MarshalText writes c as String does.
func (c Checkpoint) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what String wrote.
func (c *Checkpoint) UnmarshalText(text []byte) error {
	number, hexDigest, _ := strings.Cut(string(text), ":")
	seq, err := strconv.ParseUint(number, 10, 64)
	digest, ok := parseDigest(hexDigest)
	if err != nil || !ok {
		return fmt.Errorf("%.100q is not a digest: give a sequence number, a colon and 64 hexadecimal digits, as `muster replay --verify` prints them", text)
	}
	*c = Checkpoint{seq, digest}
	return nil
}

// chain extends a checkpoint event by event.
type chain struct {
	Checkpoint
	hash hash.Hash
	seq  [8]byte
}

func chainFrom(c Checkpoint) *chain { return &chain{Checkpoint: c, hash: sha256.New()} }

func (c *chain) add(payload []byte) {
	c.Seq++
	binary.BigEndian.PutUint64(c.seq[:], c.Seq)
	c.hash.Reset()
	c.hash.Write(c.Digest[:])
	c.hash.Write(c.seq[:])
	c.hash.Write(payload)
	c.hash.Sum(c.Digest[:0])
}
