package engine

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// How much of a text goes into events and summaries.
const (
	previewBytes = 300
	errorBytes   = 2000
)

// clean makes outside bytes fit for a protobuf string.
func clean(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// quote encodes a text as JSON.
func quote(text string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(encoded.String(), "\n")
}

// previewOf gives the start of a value: a text as it is, anything else as JSON.
func previewOf(valueJSON string) string {
	if strings.HasPrefix(valueJSON, `"`) {
		valueJSON = clean(gjson.Parse(valueJSON).Str)
	}
	return shorten(valueJSON, previewBytes)
}
