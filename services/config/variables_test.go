package config_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestLimits(t *testing.T) {
	got := newMachine(t, tree{userFile: `{"skein": {"commandConcurrency": "$SLOTS"}}`}, "SLOTS=3",
		"QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=99999", "QWEN_CODE_MAX_WORKFLOW_AGENTS=1e3", "QWEN_CODE_MAX_WORKFLOW_SECONDS=0.5",
		"QWEN_CODE_WORKFLOW_STALL_SECONDS=0", "QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS=0", "QWEN_CODE_MAX_TOKENS_PER_WORKFLOW= 25 ").snapshot()
	want := &configv1.Limits{
		MaxAgents: 1000, Concurrency: 4096, CommandConcurrency: 3, MaxRunSeconds: 0.5, MaxOutputTokens: 25,
		AgentMaxTurns: 200, AgentMaxMinutes: 60, WarnAgents: 15, WarnTokens: 1_500_000, ApprovalSeconds: 1800, ExecutorConcurrency: 8,
	}
	if !proto.Equal(got.Limits, want) {
		t.Errorf("limits = %v", got.Limits)
	}
	wantLines(t, got.Warnings, "CONCURRENCY.* 4096 applies", "MAX_WORKFLOW_AGENTS.* whole number", "MAX_TURNS")
}

func TestVariablesFillInOrder(t *testing.T) {
	m := newMachine(t, tree{
		"project/.git/HEAD": "", "project/sub/.env/pyvenv.cfg": "",
		"project/.env":    "A=project\nB=project\nDEBUG=1\nGit_SSH_Command=x\nQWEN_HOME=/x\n",
		"moved/.env":      "B=moved\nC=moved\nLD_PRELOAD=x\nEDITOR=vi\n",
		"home/.qwen/.env": "C=qwen\nD=qwen\nQWEN_HOME=~/../moved\n",
		"home/.env":       "D=home\nE=home\n",
		"moved/settings.json": `{"env": {"E": "setting", "F": "${E}-$UNKNOWN-${UNKNOWN:-x}-$QWEN_SERVER_TOKEN", "PORT": 80,
			"TMPDIR": "/x"}}`,
	}, "A=process", "B=", "QWEN_SERVER_TOKEN=token").trust(true)
	m.workspace += "/sub"
	got := m.snapshot()
	wantList(t, slices.DeleteFunc(got.CommandEnv, func(v string) bool { return regexp.MustCompile("(PATH|HOME|_DIR)=").MatchString(v) }),
		"A=process", "B=project", "C=moved", "D=qwen", "E=home", "EDITOR=vi", "F=home-$UNKNOWN-x-$QWEN_SERVER_TOKEN", "PORT=80")
	wantLines(t, got.Warnings, "Git_SSH_Command, QWEN_HOME in", "LD_PRELOAD", "env.TMPDIR")
}

func TestCommandsGetNoSecretOfSkeins(t *testing.T) {
	got := newMachine(t, tree{userFile: `{
		"security": {"auth": {"apiKey": "$STORED"}},
		"modelProviders": {"gemini": [{"id": "g", "envKey": "MINE", "generationConfig": {"customHeaders": {"X-Api-Key": "$HEADER"}}}]}}`,
	}, "OPENAI_API_KEY=sk-0123456789abcdef", "COPY=Bearer sk-0123456789abcdef",
		"ANTHROPIC_AUTH_TOKEN=a", "MINE=b", "STORED=stored-0123456789",
		"HEADER=header-0123456789", "QWEN_SERVER_TOKEN=c", "SKEIN_DATABASE_URL=d", "GH_TOKEN=for-commands").snapshot()
	var names []string
	for _, entry := range got.CommandEnv {
		names = append(names, entry[:strings.Index(entry, "=")])
	}
	wantList(t, names, "GH_TOKEN", "HOME", "PATH", "QWEN_CODE_SYSTEM_SETTINGS_PATH", "SKEIN_CLAUDE_MANAGED_DIR")
}

func TestARuleNeverHoldsAKey(t *testing.T) {
	m := newMachine(t, tree{userFile: `{"permissions": {"deny": ["Bash(echo $OPENAI_API_KEY)", "Read($KEYS/**)"]}}`},
		"OPENAI_API_KEY=sk-1", "KEYS=/keys")
	wantList(t, m.snapshot().Permissions.Deny, "Bash(echo $OPENAI_API_KEY)", "Read(/keys/**)", "Read($KEYS/**)")
}
