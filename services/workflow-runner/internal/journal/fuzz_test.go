package journal

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// An entry is the same after its large fields were taken out and put back.
func FuzzLargeFields(f *testing.F) {
	f.Add("é", uint16(largeBytes/2), "{}", uint16(largeBytes))
	f.Add("a", uint16(largeBytes-1), "", uint16(0))
	f.Fuzz(func(t *testing.T, text string, textCount uint16, arguments string, argumentsCount uint16) {
		repeat := func(text string, count uint16) string {
			return strings.Repeat(plaintext.Valid(text[:min(len(text), 16)]), int(count))
		}
		calls := []*agentv1.ToolCall{{Name: "first"}, {ArgumentsJson: repeat(arguments, argumentsCount)}}
		want := &agentv1.Message{Text: repeat(text, textCount), ToolCalls: calls}
		got, large := withoutLargeFields(want)
		if size := proto.Size(got); size > 3*largeBytes {
			t.Fatalf("%d bytes are left in the entry", size)
		}
		for _, field := range large {
			if err := putBack(got.ProtoReflect(), field.path, field.text); err != nil {
				t.Fatal(err)
			}
		}
		if !proto.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// The first release's rows have no checksum, so any bytes can reach the decoder. What it reads can be stored again.
func FuzzRowEntries(f *testing.F) {
	var seed row
	_ = seed.add(&agentv1.Message{Text: "hello"}, false)
	_ = seed.add(&agentv1.Message{}, false)
	f.Add(seed.entries)
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, entries []byte) {
		want, err := decode[agentv1.Message](entries)
		if err != nil {
			return
		}
		var again row
		for _, entry := range want {
			if err := again.add(entry, false); err != nil {
				t.Fatal(err)
			}
		}
		got, err := decode[agentv1.Message](again.entries)
		if err != nil || !slices.EqualFunc(got, want, func(a, b *agentv1.Message) bool { return proto.Equal(a, b) }) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}
