package command

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

// MentionsWorkflow finds the word on its own: not "workflows", and not inside a path.
func MentionsWorkflow(prompt string) bool {
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		return false
	}
	for word := range strings.FieldsSeq(prompt) {
		if strings.EqualFold(strings.TrimFunc(word, isEdge), "workflow") {
			return true
		}
	}
	return false
}

func isEdge(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// TokenTarget reads a word such as +500k or +1.5m; the last one counts. It gives 0 if there is none.
func TokenTarget(prompt string) (tokens int64) {
	for word := range strings.FieldsSeq(prompt) {
		word, ok := strings.CutPrefix(strings.ToLower(strings.Trim(word, ".,;:!?()")), "+")
		if !ok || word == "" {
			continue
		}
		digits, scale := word[:len(word)-1], map[byte]float64{'k': 1e3, 'm': 1e6}[word[len(word)-1]]
		if strings.Trim(digits, "0123456789.") != "" {
			continue
		}
		if number, err := strconv.ParseFloat(digits, 64); err == nil && number*scale >= 1 {
			tokens = int64(math.Round(min(number*scale, 1e15)))
		}
	}
	return tokens
}
