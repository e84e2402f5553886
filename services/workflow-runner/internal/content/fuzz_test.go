package content

import (
	"bytes"
	"testing"
)

func FuzzPack(f *testing.F) {
	f.Add([]byte{}, uint8(0))
	f.Add([]byte{zstandard, 0x28, 0xb5, 0x2f, 0xfd}, uint8(1))
	f.Add([]byte("a line of a file\n"), uint8(200))
	f.Fuzz(func(t *testing.T, piece []byte, count uint8) {
		want := bytes.Repeat(piece, int(count))
		if got, err := Unpack(nil, Pack(nil, want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
