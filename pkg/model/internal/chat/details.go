package chat

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// details rebuilds OpenRouter's signed reasoning blocks from their streamed pieces.
type details struct {
	blocks []map[string]any
	// open identifies the last block, and text is its words so far.
	open string
	text strings.Builder
}

// add returns about how many more bytes are now held.
func (d *details) add(raw json.RawMessage) (held int) {
	const bytesPerMember = 64
	var piece map[string]any
	if json.Unmarshal(raw, &piece) != nil {
		return 0 // only an object can go back
	}
	kind, _ := piece["type"].(string)
	field := strings.TrimPrefix(kind, "reasoning.")
	joinable := field == "text" || field == "summary"
	if key := fmt.Sprint(kind, piece["index"]); key != d.open || !joinable {
		d.blocks, d.open = append(d.blocks, map[string]any{}), key
		d.text.Reset()
	}
	block := d.blocks[len(d.blocks)-1]
	members := len(block)
	maps.DeleteFunc(piece, func(_ string, value any) bool { return value == nil || value == "" })
	maps.Copy(block, piece)
	if joinable {
		more, _ := piece[field].(string)
		d.text.WriteString(more)
		block[field] = d.text.String()
	}
	return len(raw) + (len(block)-members)*bytesPerMember
}
