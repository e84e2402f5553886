package content

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The first byte of packed data says how the rest is encoded.
const (
	plain byte = iota
	zstandard
)

// compressFrom is the size below which compressing costs more time than it saves space.
const compressFrom = 1 << 10

// The codecs are made on first use, and their buffers kept small. Neither can fail with these options.
var (
	encoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(128<<10),
			zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderConcurrency(1))
		return e
	}}
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderLowmem(true))
		return d
	})
)

// Pack appends data to buffer, compressed if that is worth it.
func Pack(buffer, data []byte) []byte {
	if len(data) < compressFrom {
		return append(append(buffer, plain), data...)
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return encoder.EncodeAll(data, append(buffer, zstandard))
}

// Unpack undoes Pack. The result is either a part of packed, or lies in buffer if that is large enough.
func Unpack(buffer, packed []byte) ([]byte, error) {
	switch {
	case len(packed) > 0 && packed[0] == plain:
		return packed[1:], nil
	case len(packed) > 0 && packed[0] == zstandard:
		return decoder().DecodeAll(packed[1:], buffer[:0])
	}
	return nil, errors.New("unknown encoding")
}

// Checksum covers stored bytes, and the numbers that say where they belong.
func Checksum(data []byte, place ...int64) int64 {
	var encoded [4 * 8]byte
	prefix := encoded[:0]
	for _, n := range place {
		prefix = binary.LittleEndian.AppendUint64(prefix, uint64(n))
	}
	return int64(crc32.Update(crc32.ChecksumIEEE(prefix), crc32.IEEETable, data))
}
