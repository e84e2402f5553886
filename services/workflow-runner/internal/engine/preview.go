package engine

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/plaintext"
)

// How much of a text goes into events and summaries.
const (
	previewBytes = 300
	errorBytes   = 2000
)

// previewOf gives the start of a value: a text as it is, anything else as JSON.
func previewOf(valueJSON string) string {
	if strings.HasPrefix(valueJSON, `"`) {
		valueJSON = plaintext.Valid(gjson.Parse(valueJSON).Str)
	}
	return clip(valueJSON)
}

// clip shortens a text for an event or a summary.
func clip(text string) string { return plaintext.ClipBytes(text, previewBytes) }
