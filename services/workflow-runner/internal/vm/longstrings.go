package vm

import (
	"crypto/rand"
	"runtime/debug"
	"strings"

	"github.com/dop251/goja"
)

// longStrings keeps the bulk of a large value out of goja's JSON.stringify, which would hold it three times over.
// A marker stands for each string in the JSON, and is then replaced with it.
type longStrings struct {
	marker string
	taken  []goja.String
	// written counts the characters that were turned into JSON since memory was last freed.
	written int
}

// take returns what stands for a string: the marker, or a short string itself.
func (l *longStrings) take(in *interpreter, text goja.String) goja.Value {
	const shortest = 256
	if text.Length() < shortest {
		l.countWritten(text.Length())
		return text
	}
	if l.marker == "" {
		l.marker = rand.Text()
	}
	l.taken = append(l.taken, text)
	return in.js.ToValue(l.marker)
}

// putBack gives what JSON.stringify would have, but stops soon after limit bytes.
func (l *longStrings) putBack(in *interpreter, encoded string, limit int) string {
	if len(l.taken) == 0 {
		return encoded
	}
	debug.FreeOSMemory() // what the script left while it built the value
	var out strings.Builder
	out.Grow(limit) // pages that are never written take no memory
	for _, text := range l.taken {
		var before string
		before, encoded, _ = strings.Cut(encoded, l.marker)
		out.WriteString(before)
		for start, end := 0, 0; start < text.Length() && out.Len() <= limit; start = end {
			end = endOfChunk(text, start)
			quoted := call1(in.stringify, text.Substring(start, end)).String()
			out.WriteString(quoted[1 : len(quoted)-1])
			l.countWritten(end - start)
		}
	}
	out.WriteString(encoded)
	return out.String()
}

// endOfChunk never falls inside a surrogate pair, whose halves would each be escaped.
func endOfChunk(text goja.String, start int) int {
	end := min(start+64<<10, text.Length())
	if end < text.Length() && text.CharAt(end-1)&0xfc00 == 0xd800 && text.CharAt(end)&0xfc00 == 0xdc00 {
		end++
	}
	return end
}

// countWritten frees the buffers that JSON.stringify has outgrown. The collector would wait until they were as large as the value.
func (l *longStrings) countWritten(characters int) {
	if l.written += characters; l.written > largeResult/2 {
		l.written = 0
		debug.FreeOSMemory()
	}
}
