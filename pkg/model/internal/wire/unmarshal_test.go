package wire_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/skein/skein/pkg/model/internal/wire"
)

func FuzzUnmarshalAgreesWithTheStandardLibrary(f *testing.F) {
	type event struct {
		Text  string `json:"text"`
		Any   any    `json:"any"`
		Index *int   `json:"index"`
		Parts []struct {
			Raw    json.RawMessage `json:"raw"`
			Tokens int64           `json:"tokens"`
		} `json:"parts"`
		wire.Charge
	}
	f.Add(`{"text":"a\n\u00e9\ud83d\ude00 \ud83d é","any":[{"a":null},1e3,"b"],"index":0,"parts":[{"raw":{"a": 1},"tokens":7}],"other":{}}`)
	f.Add(`{"Text":null,"cost":0.5,"is_byok":true,"cost_details":{"upstream_inference_cost":1},"parts":[{"raw":null,"tokens":1.0}]}`)
	f.Add(`{"text":"cut off`)
	f.Fuzz(func(t *testing.T, data string) {
		if !utf8.ValidString(data) {
			return // the reader of events refuses it
		}
		var got, want event
		err, wantErr := wire.Unmarshal([]byte(data), &got), json.Unmarshal([]byte(data), &want)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
	})
}

func TestEndlessNestingIsRefused(t *testing.T) {
	var event struct{}
	if wire.Unmarshal([]byte(`{"other":`+strings.Repeat("[", 20<<20)), &event) == nil {
		t.Error("it was decoded")
	}
}
