package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/skein/skein/pkg/schema"
)

// A dry run makes up an answer for any schema that compiles, even one that refers to itself or asks for a huge value.
func FuzzExample(f *testing.F) {
	f.Add(`{"type":"object","required":["a"],"properties":{"a":{"type":"array","minItems":2,"items":{"pattern":"^[a-f]{3}-\\d+$"}}}}`)
	f.Add(`{"required":["a"],"properties":{"a":{"$ref":"#"}}}`)
	f.Add(`{"type":"number","exclusiveMinimum":1e308,"multipleOf":7}`)
	f.Fuzz(func(t *testing.T, text string) {
		compiled, err := schema.Compile(text)
		if err != nil {
			return
		}
		if example := compiled.Example(); !json.Valid([]byte(example)) {
			t.Fatalf("example = %q", example)
		}
	})
}
