package anthropic

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const eventHeader = "\x0d:message-type\x07\x00\x05event"

func frameOf(headers string, payload []byte) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(preludeBytes+len(headers)+len(payload)+checksumBytes))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = slices.Concat(frame, []byte(headers), payload)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}

// A frame gives one event of JSON or an error, so its payload cannot forge a second event. No part of a frame gives an event.
func FuzzFrame(f *testing.F) {
	f.Add(eventHeader, []byte("{\n\"type\": \"ping\"\n}"), uint16(20))
	f.Add(eventHeader, []byte("1\n\ndata: 2"), uint16(0))
	f.Add("\x0f:exception-type\x07\xff\xffthrottling", []byte("{}"), uint16(12))
	f.Fuzz(func(t *testing.T, headers string, event []byte, cut uint16) {
		payload, _ := json.Marshal(map[string][]byte{"bytes": event})
		frame := frameOf(headers, payload)
		got, err := io.ReadAll(&frameReader{frames: iotest.OneByteReader(bytes.NewReader(frame))})
		data := strings.TrimSuffix(strings.TrimPrefix(string(got), "data: "), "\n\n")
		if err == nil && (!json.Valid([]byte(data)) || strings.ContainsAny(data, "\r\n")) {
			t.Fatalf("the frame gives %q", got)
		}
		var want bytes.Buffer
		if headers == eventHeader && json.Compact(&want, event) == nil && data != want.String() {
			t.Fatalf("the frame gives %q, %v; want %q", got, err, &want)
		}
		part := frame[:int(cut)%len(frame)]
		if got, err := io.ReadAll(&frameReader{frames: bytes.NewReader(part)}); len(got) > 0 || err == nil && len(part) > 0 {
			t.Fatalf("%d of %d bytes give %q, %v", len(part), len(frame), got, err)
		}
	})
}
