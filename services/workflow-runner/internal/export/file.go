// Package export is the file that carries a run from one store to another, and what an import takes from it.
// proto/skein/journal/v1/export.proto describes the format.
package export

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rpc"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

const (
	signature = "skein export "
	version   = "1"
	// windowBytes is how far back the compressor looks, and so the memory that it takes to read a file.
	windowBytes = 4 << 20
)

// The limits hold for writing too, so that every export can be imported. The file's own is runnerv1.MaxExportBytes.
const (
	maxUnpackedBytes = 2 << 30
	maxParts         = 5_000_000
	maxPartBytes     = 128 << 20
	maxPartFields    = 1_000_000
)

// Errors that say what is wrong with a file.
var (
	ErrNotAnExport = errors.New("the file is not one that `skein export` wrote")
	ErrLaterFormat = errors.New("the export is in the format of a later release; upgrade Skein")
	ErrDamaged     = errors.New("the export is damaged")
	ErrTooLarge    = errors.New("the export is too large")
)

// tally adds up the parts of a file.
type tally struct {
	digest       hash.Hash
	parts, bytes uint64
}

// admit comes before a part is given any memory.
func (t *tally) admit(size uint64) error {
	t.parts, t.bytes = t.parts+1, t.bytes+size
	switch {
	case size > maxPartBytes:
		return fmt.Errorf("%w: one of its entries is over %d MiB", ErrTooLarge, maxPartBytes>>20)
	case t.bytes > maxUnpackedBytes:
		return fmt.Errorf("%w: it unpacks to over %d GiB", ErrTooLarge, maxUnpackedBytes>>30)
	case t.parts > maxParts:
		return fmt.Errorf("%w: it has over %d entries", ErrTooLarge, maxParts)
	}
	return nil
}

// Writer writes a file. It holds one part at a time.
type Writer struct {
	tally
	packed *zstd.Encoder
	buffer []byte
}

// NewWriter begins a file.
func NewWriter(w io.Writer) (*Writer, error) {
	if _, err := io.WriteString(w, signature+version+"\n"); err != nil {
		return nil, err
	}
	packed, err := zstd.NewWriter(w, zstd.WithWindowSize(windowBytes), zstd.WithEncoderConcurrency(1))
	return &Writer{tally: tally{digest: sha256.New()}, packed: packed}, err
}

// Write adds a part.
func (w *Writer) Write(part *journalv1.ExportPart) (err error) {
	size := uint64(proto.Size(part))
	if err := w.admit(size); err != nil {
		return err
	}
	w.buffer, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(binary.AppendUvarint(w.buffer[:0], size), part)
	if err == nil {
		_, err = io.MultiWriter(w.digest, w.packed).Write(w.buffer)
	}
	return err
}

// Close marks the file as whole. One that was not closed cannot be imported.
func (w *Writer) Close() error {
	if err := w.Write(&journalv1.ExportPart{Kind: &journalv1.ExportPart_End{End: w.digest.Sum(nil)}}); err != nil {
		return err
	}
	return w.packed.Close()
}

// Read hands a file's parts to visit, and gives their digest. Until it has returned no error, they may be damaged.
func Read(file io.Reader, visit func(*journalv1.ExportPart) error) (digest []byte, _ error) {
	buffered := bufio.NewReader(file)
	if err := readSignature(buffered); err != nil {
		return nil, err
	}
	unpacked, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes))
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	r := &reader{tally: tally{digest: sha256.New()}, source: bufio.NewReader(unpacked)}
	for {
		part, err := r.next()
		switch {
		case errors.Is(err, ErrTooLarge):
			return nil, err
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("%w: it is cut short", ErrDamaged)
		case err != nil:
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		case part.GetEnd() != nil:
			return part.GetEnd(), r.checkEnd(part.GetEnd())
		}
		if err := visit(part); err != nil {
			return nil, err
		}
	}
}

func readSignature(file *bufio.Reader) error {
	line, _ := file.ReadSlice('\n') // what was read is no signature then
	found, signed := strings.CutPrefix(string(line), signature)
	switch {
	case !signed:
		return ErrNotAnExport
	case found == version+"\r\n":
		return fmt.Errorf("%w: its line ends were converted, as if it were text", ErrDamaged)
	case !strings.HasSuffix(found, "\n"):
		return fmt.Errorf("%w: it is cut short", ErrDamaged)
	case found != version+"\n":
		return ErrLaterFormat
	}
	return nil
}

type reader struct {
	tally
	source *bufio.Reader
	buffer bytes.Buffer
}

func (r *reader) next() (*journalv1.ExportPart, error) {
	size, err := binary.ReadUvarint(r.source)
	if err != nil {
		return nil, err
	}
	if err := r.admit(size); err != nil {
		return nil, err
	}
	// The buffer grows as the bytes come, so a size alone takes no memory.
	r.buffer.Reset()
	if _, err := io.CopyN(&r.buffer, r.source, int64(size)); err != nil {
		return nil, err
	}
	part := &journalv1.ExportPart{}
	if !rpc.HasFieldsWithin(r.buffer.Bytes(), part.ProtoReflect().Descriptor(), maxPartFields) {
		return nil, fmt.Errorf("%w: one of its entries has over %d values", ErrTooLarge, maxPartFields)
	}
	if err := proto.Unmarshal(r.buffer.Bytes(), part); err != nil {
		return nil, err
	}
	if part.GetEnd() == nil {
		r.digest.Write(binary.AppendUvarint(nil, size))
		r.digest.Write(r.buffer.Bytes())
	}
	return part, nil
}

func (r *reader) checkEnd(digest []byte) error {
	if !bytes.Equal(digest, r.digest.Sum(nil)) {
		return fmt.Errorf("%w: it fails its checksum", ErrDamaged)
	}
	if _, err := r.source.ReadByte(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it does not end where it should", ErrDamaged)
	}
	return nil
}
