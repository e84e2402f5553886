package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

var cases = map[string]struct {
	dialect    Dialect
	from, want string
}{
	"no schema": {Common, ``, `{"type":"object","properties":{}}`},
	"nothing to change": {
		Common, `{"properties":{"z":{"$ref":"#/definitions/d"},"anyOf":true},"type":"object","definitions":{"d":{"const":1.50}}}`,
		`{"properties":{"z":{"$ref":"#/definitions/d"},"anyOf":true},"type":"object","definitions":{"d":{"const":1.50}}}`,
	},
	"alternatives at the top": {
		Common,
		`{"anyOf":[{"properties":{"k":{"const":"a"},"a":{}},"required":["k","a"]},{"$ref":"#/$defs/b"}],` +
			`"$defs":{"b":{"properties":{"k":{"const":"b"},"b":{"$ref":"#/anyOf/0"}},"required":["k","b"]}}}`,
		`{"type":"object","properties":{"k":{"anyOf":[{"const":"a"},{"const":"b"}]},"a":{},"b":{"$ref":"#/$defs/0"}},` +
			`"description":"Give one of these sets of properties: [\"k\",\"a\"] or [\"k\",\"b\"].","required":["k"],` +
			`"$defs":{"0":{"properties":{"k":{"const":"a"},"a":{}},"required":["k","a"]}}}`,
	},
	"parts at the top": {
		Common, `{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`,
		`{"type":"object","properties":{"a":{},"b":{}},"required":["a","b"]}`,
	},
	"an array without items, and a tuple": {
		Common, `{"type":"object","properties":{"a":{"type":"array"},"b":{"type":"array","items":[{"type":"string"}]}}}`,
		`{"type":"object","properties":{"a":{"type":"array","items":{}},"b":{"type":"array","items":{"anyOf":[{"type":"string"}]}}}}`,
	},
	"missing types": {
		Typed, `{"properties":{"args":{"description":"d"},"e":{"enum":["x"]},"l":{"items":{"const":1}}},"required":["e","gone"]}`,
		`{"properties":{"args":{"description":"d","type":` + anyType + `},"e":{"enum":["x"],"type":"string"},` +
			`"l":{"items":{"enum":[1],"type":"number"},"type":"array"}},"required":["e"],"type":"object"}`,
	},
	"a type beside alternatives": {
		Typed, `{"type":"object","properties":{"a":{"type":"string","description":"d","oneOf":[{"minLength":2},{"type":"null"}]}}}`,
		`{"type":"object","properties":{"a":{"description":"d","anyOf":[{"type":"string","minLength":2},{"type":"null"}]}}}`,
	},
	"references": {
		Typed,
		`{"type":"object","properties":{"a":{"$ref":"#/definitions/n","title":"t"},"b":{"$ref":"#/properties/c"},"c":{"type":"string"}},` +
			`"definitions":{"n":{"type":"array","items":{"$ref":"#/definitions/n"}}}}`,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/n"},"b":{"$ref":"#/$defs/c"},"c":{"type":"string"}},` +
			`"$defs":{"n":{"type":"array","items":{"$ref":"#/$defs/n"}},"c":{"type":"string"}}}`,
	},
	"the plainest": {
		Plain,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/n"},"b":{"type":["null","integer"],"enum":[1,2],"format":"x"}},` +
			`"$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`,
		`{"type":"object","properties":{"a":{"type":"object","properties":{"next":{"type":"object"}}},"b":{"type":"integer","description":"One of [1,2]."}}}`,
	},
}

func TestFit(t *testing.T) {
	for name, tc := range cases {
		if diff := cmp.Diff(tc.want, string(Fit([]byte(tc.from), tc.dialect))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestReferencesThatFanOutStaySmall(t *testing.T) {
	var defs []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		defs = append(defs, fmt.Sprintf(`"d%d":{"properties":{"a":%s,"b":%[2]s},"anyOf":[%[2]s,%[2]s]}`, i, next))
	}
	for dialect := range Plain + 1 {
		if size := len(Fit([]byte(`{"$ref":"#/$defs/d0","$defs":{`+strings.Join(defs, ",")+`}}`), dialect)); size > 1<<20 {
			t.Errorf("dialect %d: %d bytes", dialect, size)
		}
	}
}

// Whatever a tool declares, a provider gets valid JSON with a plain object at the top.
func FuzzFit(f *testing.F) {
	for _, tc := range cases {
		f.Add(tc.from)
	}
	f.Add(`{"$ref":"#","allOf":[{"$ref":"#"}],"properties":{"a":{"$ref":"#"},"b":{"$ref":"https://x"},"c":{"allOf":[{"$ref":"#/properties/c"}]}}}`)
	f.Add(`{"properties":7,"required":true,"anyOf":{},"items":[],"type":[]}`)
	f.Fuzz(func(t *testing.T, schema string) {
		for dialect := range Plain + 1 {
			fitted := Fit([]byte(schema), dialect)
			if !json.Valid(fitted) || gjson.GetBytes(fitted, "type").Str != "object" || parse(string(fitted)).has(topLevelTrouble...) {
				t.Errorf("dialect %d: %s", dialect, fitted)
			}
		}
	})
}
