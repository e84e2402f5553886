package apijson

import (
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestPlainArgsKeepTheirText(t *testing.T) {
	const args = `{"z": 12345678901234567890, "a": ["<b>", 1.50, "\ud800"]}`
	for _, body := range []string{`{"start": {"args": ` + args + `}}`, "{\r\n\"start\": {\"args\":" + args + "}\r\n}\r\n"} {
		var request runnerv1.DryRunRequest
		if err := Decode([]byte(body), &request, protojson.UnmarshalOptions{}); err != nil || request.GetStart().GetArgsJson() != args {
			t.Errorf("%q gave %q, %v", body, request.GetStart().GetArgsJson(), err)
		}
	}
}

func TestBodyInAnotherEncodingIsRefused(t *testing.T) {
	err := Decode([]byte("{\"args\": \"caf\xe9\"}"), &runnerv1.StartRunRequest{}, protojson.UnmarshalOptions{})
	if err == nil || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("got %v, want the encoding named", err)
	}
}

func TestABodyThatStartsWithAByteOrderMarkIsRefused(t *testing.T) {
	err := Decode([]byte("\ufeff{}"), &runnerv1.StartRunRequest{}, protojson.UnmarshalOptions{})
	if err == nil || !strings.Contains(err.Error(), `starts with '\ufeff'`) {
		t.Errorf("got %v, want the mark shown", err)
	}
}

func TestAMemberThatDoesNotFitIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		`{"args": 1, "script": "return 1"}`: "script must be an object with fields among name, path, source, fileName",
		`{"policy": {"allow": "Bash"}}`:     "policy.allow must be a list, each item of type string",
		`{"policy": {"atended": true}}`:     "policy.atended is an unknown field",
	} {
		if err := Decode([]byte(body), &runnerv1.StartRunRequest{}, protojson.UnmarshalOptions{}); err == nil || err.Error() != want {
			t.Errorf("%s gave %v, want %s", body, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{``, `null`, `{"start": {"args": [1], "policy": {"caps": {}}}}`, `{"resume": {"args": null, "argsJson": "1"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var request runnerv1.DryRunRequest
		if Decode(body, &request, protojson.UnmarshalOptions{}) != nil {
			return
		}
		var plain map[string]map[string]json.RawMessage
		if json.Unmarshal(body, &plain) == nil && plain["start"]["args"] != nil && string(plain["start"]["args"]) != request.GetStart().GetArgsJson() {
			t.Errorf("args %s became %s", plain["start"]["args"], request.GetStart().GetArgsJson())
		}
	})
}
