// Package intern keeps one copy of a long text that many agents hold, such as a file that they have all read,
// and works out its digest and its JSON once for all of them.
package intern

import (
	"crypto/sha256"
	"hash/maphash"
	"io"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/skein/skein/pkg/plaintext"
)

// Long is the size from which sharing a text saves more than the look-up costs.
const Long = 2 << 10

// Text is shared for as long as anyone holds a pointer to it.
type Text struct {
	text   string
	digest func() [sha256.Size]byte
	json   func() []byte
}

var (
	seed = maphash.MakeSeed()
	// texts maps a text's key to a weak.Pointer[Text].
	texts sync.Map
)

// Of gives the shared copy of a text.
func Of(text string) *Text {
	key := keyOf(text)
	if entry, ok := texts.Load(key); ok {
		if known := entry.(weak.Pointer[Text]).Value(); known != nil && known.text == text {
			return known
		}
	}
	t := &Text{
		text:   text,
		digest: sync.OnceValue(func() [sha256.Size]byte { return sum(text) }),
		json:   sync.OnceValue(func() []byte { return []byte(plaintext.Quote(text)) }),
	}
	entry := weak.Make(t)
	texts.Store(key, entry)
	runtime.AddCleanup(t, func(key uint64) { texts.CompareAndDelete(key, entry) }, key)
	return t
}

// keyOf hashes only a text's length and its ends, so that looking up the shared copy itself costs next to nothing.
// Of two texts with one key, the later is the one that is shared.
func keyOf(text string) uint64 {
	type sample struct {
		start, end string
		length     int
	}
	n := min(len(text), Long/2)
	return maphash.Comparable(seed, sample{text[:n], text[len(text)-n:], len(text)})
}

func (t *Text) String() string { return t.text }

// Digest is the text's SHA-256.
func (t *Text) Digest() [sha256.Size]byte { return t.digest() }

// JSON is the text as a JSON string. It must not be changed.
func (t *Text) JSON() []byte { return t.json() }

func sum(text string) [sha256.Size]byte {
	hash := sha256.New()
	// The wrapper hides the reader's WriteTo, which would copy the whole text.
	_, _ = io.CopyBuffer(hash, struct{ io.Reader }{strings.NewReader(text)}, make([]byte, 2<<10))
	return [sha256.Size]byte(hash.Sum(nil))
}
