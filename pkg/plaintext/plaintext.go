// Package plaintext repairs, shortens and quotes text that comes from users, scripts and models.
package plaintext

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Valid makes outside bytes fit for a protobuf string.
func Valid(text string) string {
	if utf8.ValidString(text) { // many times faster than the repair's own check
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Storable is Valid, and also replaces NUL, which PostgreSQL's text refuses.
func Storable(text string) string { return strings.ReplaceAll(Valid(text), "\x00", "\uFFFD") }

// Printable replaces the characters that would steer a terminal, or reorder the text around them. It keeps lines and tabs.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return -1
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Count puts a number before a noun with a regular plural.
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// OneLine trims text, and turns each run of white space into one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// ClipBytes keeps at most limit bytes of whole characters, and marks a cut with an ellipsis.
func ClipBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// ClipRunes keeps the first limit characters, and marks a cut with an ellipsis.
func ClipRunes(text string, limit int) string {
	for offset := range text {
		if limit == 0 {
			return text[:offset] + "…"
		}
		limit--
	}
	return text
}

// List names the first limit items, and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Quote writes text as a JSON string, which is a JavaScript string too.
func Quote(text string) string { return JSON(text) }

// JSON writes plain data as compact JSON. Unlike json.Marshal it leaves <, > and & readable.
func JSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain data always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// CodeBlock keeps a script's words from being read as Markdown.
func CodeBlock(lines ...string) string {
	text := strings.Join(lines, "\n")
	longest, current := 2, 0
	for _, r := range text {
		if current++; r != '`' {
			current = 0
		}
		longest = max(longest, current)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}
