package anthropic

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/wire"
)

const eventStreamType = "application/vnd.amazon.eventstream"

// A frame of AWS's event stream is its length, its headers' length, a checksum of those two,
// the headers, the payload, and a checksum of all that. The numbers take four bytes each.
const (
	preludeBytes  = 12
	checksumBytes = 4
)

var errDamagedFrame = errors.New("the stream holds a damaged frame")

// frameReader turns Bedrock's frames into server-sent events.
type frameReader struct {
	frames  io.Reader
	pending bytes.Buffer
}

func (r *frameReader) Read(p []byte) (int, error) {
	if r.pending.Len() == 0 {
		headers, payload, err := readFrame(r.frames)
		if err != nil {
			return 0, err
		}
		var chunk struct{ Bytes []byte }
		if kind := headers[":message-type"]; kind != "event" {
			chunk.Bytes = wire.Marshal(map[string]any{"error": map[string]string{
				"type":    headers[":exception-type"] + headers[":error-code"],
				"message": gjson.GetBytes(payload, "message").Str + headers[":error-message"],
			}})
		} else if json.Unmarshal(payload, &chunk) != nil {
			return 0, errDamagedFrame
		}
		r.pending.WriteString("data: ")
		if json.Compact(&r.pending, chunk.Bytes) != nil {
			r.pending.Reset()
			return 0, errDamagedFrame
		}
		r.pending.WriteString("\n\n")
	}
	return r.pending.Read(p)
}

func readFrame(frames io.Reader) (headers map[string]string, payload []byte, err error) {
	frame := make([]byte, preludeBytes)
	if _, err := io.ReadFull(frames, frame); err != nil {
		return nil, nil, err
	}
	length, headersLength := int64(binary.BigEndian.Uint32(frame)), int64(binary.BigEndian.Uint32(frame[4:]))
	if !endsInChecksum(frame) || length > wire.MaxReplyBytes || length < preludeBytes+headersLength+checksumBytes {
		return nil, nil, errDamagedFrame
	}
	frame = append(frame, make([]byte, length-preludeBytes)...)
	if _, err := io.ReadFull(frames, frame[preludeBytes:]); err != nil {
		return nil, nil, wire.ErrEndedEarly
	}
	if !endsInChecksum(frame) {
		return nil, nil, errDamagedFrame
	}
	body := frame[preludeBytes : length-checksumBytes]
	return readHeaders(body[:headersLength]), body[headersLength:], nil
}

func endsInChecksum(data []byte) bool {
	end := len(data) - checksumBytes
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

// readHeaders stops at a header that is not a string; Bedrock sends none. Each is
// its name's length, the name, a type, two bytes of length and the value.
func readHeaders(data []byte) map[string]string {
	const stringType = 7
	headers := map[string]string{}
	for len(data) > 0 {
		nameEnd := 1 + int(data[0])
		valueStart := nameEnd + 3
		if len(data) < valueStart || data[nameEnd] != stringType {
			break
		}
		end := min(len(data), valueStart+int(binary.BigEndian.Uint16(data[nameEnd+1:])))
		headers[string(data[1:nameEnd])], data = string(data[valueStart:end]), data[end:]
	}
	return headers
}
