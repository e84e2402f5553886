package wire

import (
	"encoding/json"
	"errors"

	fastjson "github.com/segmentio/encoding/json"
)

// Unmarshal decodes an event. A reply comes as hundreds of them, and this decoder takes a quarter of the standard one's time.
func Unmarshal(event []byte, into any) error {
	// Only the standard library limits nesting, with which a large event could overflow the stack.
	const large = 16 << 10
	if len(event) > large && !json.Valid(event) {
		return errors.New("invalid JSON")
	}
	return fastjson.Unmarshal(event, into)
}
