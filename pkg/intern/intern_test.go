package intern_test

import (
	"crypto/sha256"
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/skein/skein/pkg/intern"
)

func TestEqualTextsAreOneAndOthersAreNot(t *testing.T) {
	text := strings.Repeat("a <line>\t\"é\"\n", 1000)
	first, again, other := intern.Of(text), intern.Of(strings.Clone(text)), intern.Of(text[:7000]+"."+text[7001:])
	if first != again || other.String() == text {
		t.Errorf("shared with its equal: %v, with another: %v", first == again, other.String() == text)
	}
	var decoded string
	if err := json.Unmarshal(first.JSON(), &decoded); err != nil || decoded != text || first.String() != text {
		t.Errorf("the text came back changed: %v", err)
	}
	if first.Digest() != sha256.Sum256([]byte(text)) {
		t.Error("the digest is not the text's SHA-256")
	}
}

func TestATextThatNobodyHoldsIsFreed(t *testing.T) {
	text := strings.Repeat("held by no one ", 1000)
	held := weak.Make(intern.Of(text))
	runtime.GC()
	if held.Value() != nil {
		t.Error("it is still there")
	}
	if intern.Of(text).String() != text {
		t.Error("it cannot be shared again")
	}
}
