package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadSchemasNameTheirFault(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{"type":"object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for schema, want := range map[string]string{
		`{"properties":{"a":{"type":"strin"}}}`: "at properties.a.type",
		`{"$ref":"file://` + file + `"}`:        "not loaded",
		`{"$ref":"#/$defs/none"}`:               "#/$defs/none",
		`{"pattern":"("}`:                       "pattern",
		`[]`:                                    "must be an object",
	} {
		if _, err := Compile(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want one with %q", schema, err, want)
		}
	}
}

func TestPatternsAreJavaScripts(t *testing.T) {
	schema, err := Compile(`{"type":"string","pattern":"^(?!TODO)\\p{L}[\\w\\-]+$"}`)
	if err != nil {
		t.Fatal(err)
	}
	for answer, valid := range map[string]bool{`"étoile-1"`: true, `"TODO"`: false} {
		if _, err := schema.Check(answer); (err == nil) != valid {
			t.Errorf("%s: error = %v, want valid = %v", answer, err, valid)
		}
	}
}

var exampleSchemas = []string{
	`{}`,
	`{"properties":{"a":{"enum":["x","y"]},"b":{"const":3},"c":{"type":["string","null"]},"d":false},"required":["e"]}`,
	`{"type":"array","minItems":3,"uniqueItems":true,"items":{"type":"integer","exclusiveMinimum":10,"multipleOf":5}}`,
	`{"type":"array","items":[{"type":"boolean"},{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}]}`,
	`{"type":"integer","maximum":-4}`,
	`{"type":"string","minLength":40}`,
	`{"type":"string","maxLength":2}`,
	`{"type":"string","pattern":"^[A-Z]{2}-\\d+(\\.go|\\.ts)$"}`,
	`{"$schema":"http://json-schema.org/draft-07/schema#","type":"string","format":"date-time"}`,
	`{"allOf":[{"properties":{"a":{"type":"integer"}},"required":["a"]},{"oneOf":[{"required":["b"]},{"required":["c"]}]}]}`,
	`{"type":"object","required":["children","next"],"properties":{"children":{"type":"array","items":{"$ref":"#"}},"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}}`,
}

func TestExamplesAreValid(t *testing.T) {
	for _, text := range exampleSchemas {
		schema, err := Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if _, err := schema.Check(schema.Example()); err != nil {
			t.Errorf("%s: %.200s: %v", text, schema.Example(), err)
		}
	}
}

func TestTextIsDecodedOnlyWhereTheSchemaWantsAnArrayOrAnObject(t *testing.T) {
	schema, err := Compile(`{"type":"object","properties":{
		"note": {"type":"string"},
		"n": {"type":"integer"},
		"either": {"type":["string","array"]},
		"maybe": {"anyOf":[{"type":"null"},{"$ref":"#/$defs/row"}]},
		"rows": {"type":"array","items":{"$ref":"#/$defs/row"}}
	},"$defs":{"row":{"type":"object","properties":{"a/b":{"type":"array"}}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for sent, want := range map[string]string{
		`{"z":1e400, "rows": " [{\"y\":1, \"x\":2}] ", "note":"[1]"}`: `{"z":1e400,"rows":[{"y":1,"x":2}],"note":"[1]"}`,
		`{"rows":[{}, "{\"a/b\":\"[1]\"}"]}`:                          `{"rows":[{},{"a/b":[1]}]}`,
		`{"either":"[1]","maybe":"{}"}`:                               `{"either":"[1]","maybe":{}}`,
		`"{\"rows\":\"[]\"}"`:                                         `{"rows":[]}`,
		`{"rows":"[1"}`:                                               "",
		`{"rows":"{}"}`:                                               "",
		`{"rows":"[], \"note\":\"x\""}`:                               "",
		`{"maybe":"null"}`:                                            "",
		`{"n":"1"}`:                                                   "",
	} {
		if got, err := schema.Check(sent); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %s, %v; want %s", sent, got, err, want)
		}
	}
}
