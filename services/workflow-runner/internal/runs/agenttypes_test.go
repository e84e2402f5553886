package runs

import (
	"testing"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

func TestAResumeFindsTheDigestThatARunRecordedForAnAgentType(t *testing.T) {
	snapshot := &configv1.Snapshot{Workspace: t.TempDir(), AgentTypes: []*configv1.AgentType{{Name: "reviewer", Digest: "first"}}}
	kit := agent.NewKit(snapshot, nil, rules.New(snapshot))
	defer kit.Close()
	for _, name := range []string{"Reviewer", "codex", "claude-code"} {
		kind, err := kit.Type(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, recorded := agentTypeDigest(snapshot, kind.GetName()), resume.AgentTypeDigest(kind); got != recorded {
			t.Errorf("the digest of %s = %q; the run recorded %q", name, got, recorded)
		}
	}
	if got := agentTypeDigest(&configv1.Snapshot{}, "reviewer"); got == "first" {
		t.Error("a type whose file was deleted counts as unchanged")
	}
}
