package journal

import (
	"cmp"
	"database/sql"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

// rowBytes is the size at which a stream's row is full.
const rowBytes = 12 << 10

// rowKey says where a row belongs in its run.
type rowKey struct {
	stream, position int64
	// lowID and highID are the range of the calls or records in the row.
	lowID, highID int64
}

func (k rowKey) checksum(body []byte) int64 {
	return content.Checksum(body, k.stream, k.position, k.lowID, k.highID)
}

// row is what one commit adds to one stream.
type row struct {
	rowKey
	// entries are size-prefixed messages, and count is how many.
	entries []byte
	count   int32
	large   []largeField
}

func (r *row) cover(id int64) {
	if id != 0 {
		r.lowID, r.highID = min(cmp.Or(r.lowID, id), id), max(r.highID, id)
	}
}

// add encodes an entry. With split, its large fields are set aside for the content store.
func (r *row) add(entry proto.Message, split bool) (err error) {
	size := proto.Size(entry)
	if split && size >= largeBytes {
		var large []largeField
		entry, large = withoutLargeFields(entry)
		for _, field := range large {
			field.entry = r.count
			r.large = append(r.large, field)
		}
		size = proto.Size(entry)
	}
	r.count++
	r.entries, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(protowire.AppendVarint(r.entries, uint64(size)), entry)
	return err
}

// pack gives the row as it is stored, and the texts that it refers to.
func (r *row) pack() (body []byte, texts []content.Text, err error) {
	stored := &journalv1.Row{Entries: r.entries}
	for _, field := range r.large {
		digest := content.Sum(field.text)
		texts = append(texts, content.Text{Digest: digest, Text: field.text})
		reference := &journalv1.Reference{Entry: field.entry, Path: field.path, Digest: digest[:], Size: int64(len(field.text))}
		stored.References = append(stored.References, reference)
	}
	encoded, err := proto.Marshal(stored)
	return content.Pack(nil, encoded), texts, err
}

// storedRow is a row as the table has it.
type storedRow struct {
	rowKey
	body []byte
	// sum is null in the first release's rows, whose body is the bare entries.
	sum sql.NullInt64
}

const rowColumns = "stream, position, low_id, high_id, entries, checksum"

func (r *storedRow) columns() []any {
	return []any{&r.stream, &r.position, &r.lowID, &r.highID, &r.body, &r.sum}
}

var errChecksum = errors.New("it fails its checksum")

func (r *storedRow) verify() error {
	if r.sum.Valid && r.sum.Int64 != r.checksum(r.body) {
		return errChecksum
	}
	return nil
}

func (r *storedRow) unpack() (*journalv1.Row, error) {
	if !r.sum.Valid {
		return &journalv1.Row{Entries: r.body}, nil
	}
	if err := r.verify(); err != nil {
		return nil, err
	}
	encoded, err := content.Unpack(nil, r.body)
	if err != nil {
		return nil, err
	}
	unpacked := &journalv1.Row{}
	return unpacked, proto.Unmarshal(encoded, unpacked)
}

type message[T any] interface {
	*T
	proto.Message
}

// decode returns a row's entries, still without their large fields.
func decode[T any, M message[T]](entries []byte) (decoded []M, err error) {
	for len(entries) > 0 {
		encoded, size := protowire.ConsumeBytes(entries)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		entry := M(new(T))
		if err := proto.Unmarshal(encoded, entry); err != nil {
			return nil, err
		}
		decoded, entries = append(decoded, entry), entries[size:]
	}
	return decoded, nil
}
