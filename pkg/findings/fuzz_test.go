package findings_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/findings"
)

// Whatever a script returns, its findings can be sent, and none is blank or at an impossible place.
func FuzzRead(f *testing.F) {
	f.Add(`{"findings":[{"file":"a.go:12-14","severity":"[P1]","title":"x"},null,[{"location":{"path":"b","lines":[3,1]}}],7]}`, "")
	f.Add(`[{"a":[{"level":"high","detail":"\ud800\n"}]}]`, "$.[].a")
	f.Add(`{"\ud800":[{"severity":"low"}]}`, "x[0]")
	f.Fuzz(func(t *testing.T, result, path string) {
		if !json.Valid([]byte(result)) || !utf8.ValidString(result) || !utf8.ValidString(path) {
			return
		}
		list := findings.Read(completed(), result, path)
		if _, err := proto.Marshal(list); err != nil {
			t.Fatal(err)
		}
		for _, finding := range list.Findings {
			endsTooEarly := finding.EndLine != 0 && finding.EndLine <= finding.Line
			if finding.Title == "" || finding.Line < 0 || endsTooEarly {
				t.Fatalf("finding = %v", finding)
			}
		}
		isClean := list.Missing == "" && len(list.Findings) == 0 && len(list.Gaps) == 0
		if summary := findings.Summary(list); (summary == "No findings") != isClean {
			t.Fatalf("%v is summed up as %q", list, summary)
		}
		findings.Beside(result, path)
	})
}
