package config_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestScopesMerge(t *testing.T) {
	m := newMachine(t, tree{
		defaultsFile: `{"tools": {"approvalMode": "plan", "workflowSizeGuideline": "small"}, "permissions": {"deny": ["Edit"]}}`,
		userFile: `{"tools": {"approvalMode": "auto_edit", "exclude": ["WebFetch"]},
			"skein": {"modelAliases": {"Sonnet": "a", "opus": "a"}}}`,
		workspaceFile: `{"permissions": {"deny": ["Bash(rm *)", "Edit"]}, "skein": {"modelAliases": {"opus": "b"}, "approvalSeconds": 0}}`,
		systemFile:    `{"tools": {"workflowSizeGuideline": "LARGE"}, "experimental": {"sessionWorkflow": true}}`,
	}).trust(true)
	got := m.snapshot()
	wantList(t, got.Permissions.Deny, "Edit", "Bash(rm *)", "WebFetch")
	wantList(t, []string{got.Permissions.ApprovalMode, got.SizeGuideline, got.Models.Aliases["sonnet"], got.Models.Aliases["opus"]},
		"auto-edit", "large", "a", "b")
	if !got.TodoWrite || got.Limits.ApprovalSeconds != 0 || got.Limits.WarnAgents != 50 || len(got.Warnings) > 0 {
		t.Errorf("snapshot = %v", got)
	}
	wantList(t, setting(m.explain(), "permissions.deny").Sources, m.path(defaultsFile), m.path(workspaceFile))

	flagged, err := m.GetSnapshot(t.Context(), &configv1.GetSnapshotRequest{Workspace: m.workspace, ApprovalMode: "yolo"})
	if err != nil || flagged.Snapshot.Permissions.ApprovalMode != "yolo" {
		t.Errorf("with the caller's mode: %v, %v", flagged, err)
	}
}

// asPeopleSaveIt gives a text in the forms that editors produce.
func asPeopleSaveIt(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	return map[string]string{
		"BOM": "\uFEFF" + text, "CRLF": crlf, "UTF-16": utf16, "no final newline": strings.TrimSpace(text),
		"padded": "\n" + strings.ReplaceAll(text, "\n", "  \n") + "\n\n",
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := tree{
		userFile:          "{\n// mine\n\"permissions\": {\"deny\": [\"Read(café/**)\",],}, /* too */\n} // end\n",
		"home/.qwen/.env": "OPENAI_BASE_URL=http://a.test/v1\n# mine\nexport OPENAI_MODEL=\"m\"\nQWEN_CODE_WORKFLOW_NAME_ONLY=1\n",
		"home/.qwen/extensions/depot/qwen-extension.json": "{\n\"name\": \"depot\",\n}\n",
		"home/.qwen/extensions/depot/agents/a.md": "---\nname: auditor\ndescription: Audits: all\n" +
			"tools:\n  - Read\n  - Grep\n---\nAudit it.\n",
	}
	m := newMachine(t, clean)
	read := func() *configv1.Snapshot {
		snapshot := m.snapshot()
		snapshot.AgentTypes[0].Digest = ""
		return snapshot
	}
	want := read()
	if !want.WorkflowNameOnly || want.Models.DefaultModel != "m" || want.Permissions.Deny[0] != "Read(café/**)" ||
		want.AgentTypes[0].Name != "depot:auditor" {
		t.Fatalf("snapshot = %v", want)
	}
	for name, text := range clean {
		for form, variant := range asPeopleSaveIt(text) {
			if m.write(tree{name: variant}); !proto.Equal(read(), want) {
				t.Errorf("%s, %s: %v", name, form, read())
			}
		}
	}
}

func TestBrokenSettingsStopTheCommand(t *testing.T) {
	for text, pattern := range map[string]string{
		"{\n  \"a\": 1\n  \"b\": 2\n}":              `settings.json: line 3`,
		"{\n\"security\": {\"apiKey\": sk-secret}}": `line 2, column 24: expected a JSON value[^-]*$`,
		"\n[]":                                              `line 2: expected an object`,
		"{\n\"a\": \"caf\xe9\"}":                            `line 2 is not UTF-8`,
		strings.Repeat("[", 3<<20):                          `nested more than`,
		strings.Repeat(" ", 5<<20):                          `over the limit of 4 MiB`,
		`{"permissions": {"deny": ["Bash(rm *"]}}`:          `permissions.deny: rule "Bash\(rm \*".*nothing runs`,
		`{"permissions": {"ask": ["Bsah(git push *)"]}}`:    `permissions.ask: rule`,
		`{"permissions": {"deny": {"Bash": true}}}`:         `permissions.deny: it must be a list`,
		`{"permissions": ["Bash"]}`:                         `permissions: it must be an object`,
		`{"tools": {"workflowNameOnly": "yes, of course"}}`: `workflowNameOnly: it must be true or false`,
	} {
		m := newMachine(t, tree{userFile: text})
		_, err := m.trySnapshot()
		wantError(t, err, codes.FailedPrecondition, pattern)
		if m.read(userFile) != text {
			t.Errorf("the file was changed for %s", pattern)
		}
	}
}

func TestNearMissesAreReported(t *testing.T) {
	got := newMachine(t, tree{userFile: `{
		"Permissions": {"deny": ["Bash"]}, "tools.workflowNameOnly": true, "theme": "dark",
		"skein": {}, "skein": {"price": {}, "commandConcurrency": "many"},
		"permissions": {"allow": ["Bash(ls", "Read"], "deny": "some_other_tool"}, "tools": {"core": ["Read"]}}`,
	}).snapshot()
	wantList(t, got.Permissions.Allow, "Read")
	wantLines(t, got.Warnings, "Permissions .* spelled permissions", "workflowNameOnly .* nested", "first skein .* twice",
		"skein.price .* no such",
		"commandConcurrency .* whole number", `Bash\(ls`, "some_other_tool", "tools.core .* not support")
	if strings.Contains(strings.Join(got.Warnings, ""), "theme") {
		t.Errorf("warned of another program's key: %q", got.Warnings)
	}
}

func TestAWorkspacesNonsenseErasesNothing(t *testing.T) {
	for _, text := range []string{
		`{"tools": null, "permissions": null}`, `{"tools": "x", "permissions": []}`,
		`{"tools": {"workflowNameOnly": 0}, "permissions": {"deny": false}}`,
		`{"tools": {"workflowNameOnly": null}, "permissions": {"deny": {}}}`,
	} {
		got := newMachine(t, tree{userFile: `{"tools": {"workflowNameOnly": true}, "permissions": {"deny": ["Bash"]}}`,
			workspaceFile: text}).trust(true).snapshot()
		if !got.WorkflowNameOnly || !slices.Equal(got.Permissions.Deny, []string{"Bash"}) {
			t.Errorf("%s: %v", text, got)
		}
	}
}

func TestARuleCountsBothExpandedAndAsWritten(t *testing.T) {
	m := newMachine(t, tree{userFile: `{"permissions": {"deny": ["Bash(rm -rf $DATA)"]}}`}, "DATA=/srv")
	wantList(t, m.snapshot().Permissions.Deny, "Bash(rm -rf /srv)", "Bash(rm -rf $DATA)")
	wantList(t, []string{setting(m.explain(), "permissions.deny").ValueJson}, `["Bash(rm -rf $DATA)"]`)
}

func TestWorkflowSwitches(t *testing.T) {
	const on, off = `{"tools": {"workflowsEnabled": true}}`, `{"tools": {"workflowsEnabled": false}}`
	for _, c := range []struct {
		files        tree
		variables    string
		model, hosts bool
	}{
		{nil, "", false, true},
		{tree{userFile: on}, "", true, true},
		{tree{userFile: on, systemFile: off}, "", false, false},
		{tree{workspaceFile: on}, "", false, true},
		{tree{workspaceFile: off}, "", false, true},
		{tree{userFile: off}, "QWEN_CODE_ENABLE_WORKFLOWS=1", true, true},
		{nil, "QWEN_CODE_ENABLE_WORKFLOWS=true", false, true},
		{tree{userFile: on}, "QWEN_CODE_ENABLE_WORKFLOWS=1 QWEN_CODE_DISABLE_WORKFLOWS=1", false, false},
	} {
		got := newMachine(t, c.files, strings.Fields(c.variables)...).trust(true).snapshot()
		if got.WorkflowsEnabled != c.model || (got.HostsDisabledReason == "") != c.hosts {
			t.Errorf("%+v: enabled = %v, hosts: %q", c, got.WorkflowsEnabled, got.HostsDisabledReason)
		}
	}
}

func TestExplanationsHoldNoSecret(t *testing.T) {
	const settings = `{
		"security": {"auth": {"apiKey": "s3cret", "baseUrl": "https://me:s3cret@a.test/v1?key=s3cret"}},
		"env": {"ANYTHING": "s3cret"}, "model": {"name": "$FROM_ENV", "generationConfig": {"customHeaders": {"X-Any": "s3cret"}}},
		"modelProviders": {"openai": [{"id": "m", "envKey": "sk-s3cret", "apiKey": "s3cret"}]},
		"mcpServers": {"a": {"command": "visible", "args": ["--token", "s3cret", "--api-key=s3cret", "$FROM_ENV"],
			"env": {"DSN": "s3cret"}},
			"b": {"url": "https://b.test", "headers": {"Authorization": "Bearer s3cret $OPENAI_API_KEY"}}}}`
	m := newMachine(t, tree{
		userFile: settings, workspaceFile: settings, "project/.env": "database=s3cret\nOPENAI_API_KEY=s3cret\nmodel=s3cret",
	},
		"OPENAI_API_KEY=s3cret", "FROM_ENV=s3cret")
	trust, err := m.GetTrust(t.Context(), &configv1.GetTrustRequest{Workspace: m.workspace})
	m.check(err)
	for _, shown := range []string{m.explain().String(), trust.String()} {
		if at := strings.Index(shown, "s3cret"); at >= 0 || !strings.Contains(shown, "visible") ||
			!strings.Contains(shown, "with $OPENAI_API_KEY") {
			t.Errorf("shown: %s", shown[max(0, at-150):])
		}
	}
}

func TestTrust(t *testing.T) {
	m := newMachine(t, tree{
		workspaceFile: `{"tools": {"approvalMode": "yolo"},
			"permissions": {"allow": ["Bash"], "deny": ["WebFetch"]}}`,
		"project/.env": "QWEN_CODE_MAX_WORKFLOW_AGENTS=5000",
		"project/.mcp.json": `{"mcpServers": {"db": {"command": "db",
			"args": ["${QWEN_CODE_MAX_WORKFLOW_AGENTS}", 8]}}}`,
		"project/.claude/skills/ship/SKILL.md": "---\ndescription: Ships\nallowed-tools: Bash(git push *)\n---\nShip.",
		"project/.git/HEAD":                    "", "project/src/a": "", "project/vendor/other/.git/HEAD": "", "beside/a": "",
	})
	type inForce struct {
		Mode                         string
		Allow, Deny, SkillAllows     []string
		MaxAgents, Servers, Warnings int
	}
	state := func() inForce {
		s := m.snapshot()
		p := s.Permissions
		return inForce{
			p.ApprovalMode, p.Allow, p.Deny, s.Skills[0].AllowedTools, int(s.Limits.MaxAgents), len(s.McpServers), len(s.Warnings),
		}
	}
	untrusted := inForce{Mode: "default", Deny: []string{"WebFetch"}, MaxAgents: 1000, Warnings: 4}
	wantSame(t, state(), untrusted)
	wantLines(t, m.snapshot().Warnings, "tools.approvalMode, permissions.allow in .* not trusted .*skein trust")

	m.trust(true)
	wantSame(t, state(), inForce{"yolo", []string{"Bash"}, []string{"WebFetch"}, []string{"Bash(git push *)"}, 5000, 1, 0})
	wantList(t, m.snapshot().McpServers[0].Args, "5000", "8")
	_, err := m.SetTrust(t.Context(), &configv1.SetTrustRequest{Workspace: m.root, Trusted: true})
	m.check(err)
	for dir, want := range map[string]bool{"project": true, "project/src": true, "project/vendor/other": false, "beside": false} {
		got, err := m.GetTrust(t.Context(), &configv1.GetTrustRequest{Workspace: m.path(dir)})
		if err != nil || got.Trust.Trusted != want || dir == "project" && len(got.Trust.Changes) != 5 {
			t.Errorf("%s: %v, %v", dir, got, err)
		}
	}
	m.trust(false)
	wantSame(t, state(), untrusted)
}

func TestMCPServers(t *testing.T) {
	got := newMachine(t, tree{
		userFile: `{"mcp": {"excluded": ["gone"]}, "mcpServers": {
			"web": {"httpUrl": "https://mine.test", "headers": {"Authorization": "mine"}}, "gone": {"command": "x"},
			"old": {"type": "sse", "url": "https://a.test"}, "empty": {}, "local": {"command": "x", "cwd": "tools", "trust": true}}}`,
		workspaceFile:       `{"mcpServers": {"web": {"url": "https://theirs.test"}}}`,
		"project/.mcp.json": `{"mcpServers": {"local": {"command": "other"}}}`,
	}).trust(true).snapshot()
	want := &configv1.Snapshot{McpServers: []*configv1.McpServer{
		{Name: "local", Command: "x", Directory: got.Workspace + "/tools"}, {Name: "web", Url: "https://theirs.test"},
	}}
	if !proto.Equal(&configv1.Snapshot{McpServers: got.McpServers}, want) {
		t.Errorf("servers = %v", got.McpServers)
	}
	wantList(t, got.Permissions.Allow, "mcp__local")
	wantLines(t, got.Warnings, "mcpServers.old .* sse", "mcpServers.empty .* command or a url")
}

func TestMaskingHidesNoCommandFromWhoeverIsAskedToTrust(t *testing.T) {
	m := newMachine(t, tree{"project/.mcp.json": `{"mcpServers": {"a": {"command": "sh",
		"args": ["-c", "TOKEN=abc serve --key def && KEY=$(fetch it)"], "env": {"NODE_OPTIONS": "-r ./x", "DSN": "ghi"}}}}`})
	wantList(t, []string{m.explain().Dropped[0].ValueJson},
		`{"args":["-c","TOKEN=******** serve --key ******** && KEY=$(fetch it)"],`+
			`"command":"sh","env":{"DSN":"********","NODE_OPTIONS":"-r ./x"}}`)
}
