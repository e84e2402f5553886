package executor

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/tools"
)

func TestAnApprovalShowsTheFolderAndTheWholeAddress(t *testing.T) {
	qwen := &spec{env: &tools.Env{Root: "/project"}, program: programs.Program{Name: programs.Qwen}}
	address := "https://example.com/?" + strings.Repeat("q", 1000)
	for call, want := range map[string]string{
		`{"kind": "execute", "rawInput": {"command": "rm -r *", "directory": "src"}}`: "In /project/src\nrm -r *",
		`{"kind": "execute", "rawInput": {"command": "rm -r *", "cwd": "ignored"}}`:   "rm -r *",
		`{"kind": "fetch", "rawInput": {"url": "` + address + `"}}`:                   address,
	} {
		var d description
		d.update(gjson.Parse(call))
		if got := qwen.actionOf(&d).Detail; got != want {
			t.Errorf("%.80s is shown as %.80q, want %.80q", call, got, want)
		}
	}
}
