package tools_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// prepareChange prepares an edit or a write of the file f, which holds old unless that is nil, under the default mode.
func prepareChange(t *testing.T, old *string, arguments map[string]any, deny ...string) (call *tools.Call, path string) {
	t.Helper()
	root := t.TempDir()
	path = filepath.Join(root, "f")
	if old != nil {
		putFile(t, path, *old)
	}
	name := rules.ToolEdit
	if _, writes := arguments["content"]; writes {
		name = rules.ToolWrite
	}
	arguments["file_path"] = "f"
	encoded, _ := json.Marshal(arguments)
	all := tools.Builtin(false)
	tool := all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Definition().Name == name })]
	policy := rules.New(&configv1.Snapshot{Workspace: root, Permissions: &configv1.Permissions{Deny: deny}})
	call, err := tool.Prepare(&tools.Env{Root: root, Policy: policy}, string(encoded))
	if err != nil {
		t.Fatal(err)
	}
	return call, path
}

func putFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAnApprovalAndAResultShowTheWholeDiffAgainstTheDisk(t *testing.T) {
	type args = map[string]any
	long := strings.Repeat("a line of text\n", 6000)
	for _, c := range []struct {
		old       *string
		arguments args
		want      string
	}{
		{new("x 1\nk\nx 2\r\n"), args{"old_string": "x", "new_string": "y", "replace_all": true},
			"Changes f (+2 -2).\n@@ -1,3 +1,3 @@\n-x 1\n+y 1\n k\n-x 2\n+y 2"},
		{new("old\n"), args{"content": "new\n"}, "Replaces all of f (+1 -1).\n@@ -1,1 +1,1 @@\n-old\n+new"},
		{new("old\n"), args{"content": ""}, "Empties f (-1).\n@@ -1,1 +0,0 @@\n-old"},
		{new("same\n"), args{"content": "same\n"}, "Leaves f as it is."},
		{new("a\n"), args{"content": "a\r\n"}, "Changes only the line endings of f."},
		{nil, args{"content": ""}, "Creates f, with nothing in it."},
		{nil, args{"content": long + "end\n"}, "Creates f (+6001).\n@@ -0,0 +1,6001 @@\n" + tools.PrefixLines("+", long) + "+end"},
	} {
		call, _ := prepareChange(t, c.old, c.arguments)
		if call.Action.Detail != c.want {
			t.Errorf("the approval shows %.200q, want %.200q", call.Action.Detail, c.want)
		}
		result, err := call.Run(t.Context())
		var done tools.FileDiff
		if err != nil || json.Unmarshal([]byte(result.DetailJSON), &done) != nil || done.String() != c.want {
			t.Errorf("the result shows %.200q (%v), want %.200q", done, err, c.want)
		}
	}
}

func TestWithoutADiffAnApprovalShowsTheWholeCall(t *testing.T) {
	huge, _ := prepareChange(t, new(strings.Repeat("line\n", 300_000)), map[string]any{"content": "short\n"})
	want := "Replaces all of f (+1 -300000). The diff is too long to show.\nThe call replaces all of the file with this:\n+short\n"
	if huge.Action.Detail != want {
		t.Errorf("got %.300q", huge.Action.Detail)
	}
	hidden, _ := prepareChange(t, new("secret\n"), map[string]any{"content": "short\n"}, "Read(f)")
	result, _ := hidden.Run(t.Context())
	if shown := hidden.Action.Detail + result.DetailJSON; strings.Contains(shown, "secret") || !strings.Contains(shown, "+short") {
		t.Errorf("for a file that may not be read, got %q", shown)
	}
}

func TestAnApprovedChangeDoesNoMoreThanWasShown(t *testing.T) {
	for meanwhile, want := range map[string]string{"x\nx\n": "x\nx\n", "added\nx\n": "added\ny\n"} {
		call, path := prepareChange(t, new("x\n"), map[string]any{"old_string": "x", "new_string": "y", "replace_all": true})
		putFile(t, path, meanwhile)
		result, err := call.Run(t.Context())
		if got, _ := os.ReadFile(path); err != nil || string(got) != want || result.IsError != (want == meanwhile) {
			t.Errorf("after %q the file holds %q, with %+v and %v", meanwhile, got, result, err)
		}
	}
}
