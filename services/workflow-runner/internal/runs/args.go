package runs

import (
	"bytes"
	"encoding/json"
	"strings"
)

const (
	maxArgsBytes = 16 << 20
	maxArgsDepth = 64
)

// readArgs returns args as compact JSON, and whether they were a string that held them.
func readArgs(text string, literal bool) (args string, decoded bool, err error) {
	if len(text) > maxArgsBytes {
		return "", false, Invalid.errorf("args are %d bytes, and the limit is 16 MiB", len(text))
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", false, nil
	}
	var inner string
	if !literal && text[0] == '"' && json.Unmarshal([]byte(text), &inner) == nil {
		inner = strings.TrimSpace(inner)
		if decoded = strings.IndexAny(inner, "{[") == 0 && json.Valid([]byte(inner)); decoded {
			text = inner
		}
	}
	if nesting(text) > maxArgsDepth {
		return "", false, Invalid.errorf("args are nested more than %d deep", maxArgsDepth)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return "", false, Invalid.errorf("args are not valid JSON: %v", err)
	}
	return compact.String(), decoded, nil
}

func nesting(jsonText string) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(jsonText); i++ {
		switch c := jsonText[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
