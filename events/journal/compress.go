package journal

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Everything is compressed as zstd frames, which carry their own checksum.
// The constructors fail only for invalid options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2),
			zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpackedBytes))
		return d
	})
)

// maxUnpackedBytes bounds what damaged or foreign bytes can make a reader allocate.
const maxUnpackedBytes = 4 << 30

func compress(data []byte) []byte { return encoder().EncodeAll(data, nil) }

func decompress(packed []byte) ([]byte, error) {
	data, err := decoder().DecodeAll(packed, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errCorrupt, err)
	}
	return data, nil
}
