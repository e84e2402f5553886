package mcp_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
)

func TestChangesAreShownAndAppliedAsAnEdit(t *testing.T) {
	s := servedSite(t)
	s.Save("greet", `return parallel(['a.txt', 'private.txt'].map((label) => () => agent(label, { label, isolation: 'worktree' })))`)
	s.Commit()
	for _, name := range []string{"a.txt", "private.txt"} {
		s.Model.On(name, scripted.Use("write_file", map[string]string{"file_path": name, "content": "new\n"}), scripted.Say("done"))
	}
	unattended := connect(t, s, false, "--allow", "Workflow")
	id := unattended.call("workflow", byName).gives(`get_changes shows them`)
	unattended.call("apply_changes", runID(id)).fails(`the apply needs approval`)

	s.Settings(`{"tools":{"workflowsEnabled":true},"permissions":{"deny":["Read(./private.txt)","Edit(./private.txt)"]}}`)
	c := connect(t, s, true)
	c.call("get_changes", runID(id)).gives(`(?s)^#1 a.txt: ready.*\+new\n#2 private.txt: ready\n"private.txt": \+1 -0, not shown`)
	c.call("apply_changes", runID(id)).fails(`the apply was refused`)
	first := `{"runId":"` + id + `","calls":["a.txt"]}`
	c.call("apply_changes", first).asked(`\+new`, "deny").fails(`did not approve the apply`)
	if s.Exists("a.txt") {
		t.Fatal("a change was applied without approval")
	}
	c.call("apply_changes", first).asked(`\+new`, "once").gives(`^Applied 1 change`)
	if s.Read("a.txt") != "new\n" || s.Exists("private.txt") {
		t.Error("want the approved change in the checkout, and no other")
	}
}
