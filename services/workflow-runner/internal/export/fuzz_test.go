package export

import (
	"bytes"
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

func isAboutTheFile(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrNotAnExport) || errors.Is(err, ErrLaterFormat)
}

// A file with bytes overwritten is refused with a reason, or still holds the same run.
func FuzzDamagedFile(f *testing.F) {
	f.Add(uint16(13), []byte("2"))
	f.Add(uint16(19), []byte{0xff, 0xff, 0xff})
	f.Add(uint16(60), []byte{})
	f.Fuzz(func(t *testing.T, at uint16, damage []byte) {
		file := write(t, sample())
		whole, err := Verify(t.Context(), bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		copy(file[int(at)%len(file):], damage)
		got, err := Verify(t.Context(), bytes.NewReader(file))
		if err == nil && !bytes.Equal(got.Digest, whole.Digest) || err != nil && !isAboutTheFile(err) {
			t.Fatalf("digest %x, error %v; want %x or a fault of the file", got.Digest, err, whole.Digest)
		}
	})
}

// Anyone can compute the checksum, so any entry may stand in any place of a file that passes it.
func FuzzAnyEntry(f *testing.F) {
	for at, part := range sample() {
		encoded, _ := proto.Marshal(part)
		f.Add(uint8(at), encoded)
		f.Add(uint8(at+1), encoded)
	}
	f.Fuzz(func(t *testing.T, at uint8, encoded []byte) {
		all, part := sample(), &journalv1.ExportPart{}
		if proto.Unmarshal(encoded, part) != nil {
			return
		}
		all[int(at)%len(all)] = part
		got, err := Verify(t.Context(), bytes.NewReader(write(t, all)))
		if err == nil && !proto.Equal(got.Run, all[theRun].GetRun()) || err != nil && !isAboutTheFile(err) {
			t.Fatalf("run %v, error %v", got.Run, err)
		}
	})
}
