package config_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	projectFlows = "project/.qwen/workflows/"
	userFlows    = "home/.qwen/workflows/"
	depot        = "home/.qwen/extensions/depot/"
)

func stockedMachine(t testing.TB) *machine {
	return newMachine(t, tree{
		projectFlows + "review.js":            withMeta("deep-review", "return 'project'"),
		projectFlows + "lib/inner.js":         withMeta("inner", "return 'inner'"),
		projectFlows + "alias.js":             "-> " + projectFlows + "lib/linked.js",
		projectFlows + "lib/linked.js":        "return 'linked'",
		projectFlows + "Odd_Name.js":          withMeta("odd", "return 'odd'"),
		projectFlows + "No_Meta.js":           "return 0",
		projectFlows + "common.cjs":           "return 0",
		"project/.claude/workflows/review.js": "return 'claude'",
		"project/.claude/workflows/audit.js":  withMeta("mine", "return 'audit'"),
		userFlows + "review.js":               withMeta("user-review", "return 'user'"),
		"home/.claude/workflows/mine.js":      "return 'mine'",
		depot + "qwen-extension.json":         `{"name": "depot"}`,
		depot + "workflows/stock.js":          withMeta("count", "return 'count'"),
		"project/loose.js":                    "return 'loose'",
	})
}

func TestListingAndShadowing(t *testing.T) {
	m := stockedMachine(t)
	names, skipped := m.list()
	wantList(t, names, "audit", "depot:count", "mine", "odd", "review")
	wantLines(t, skipped, `.claude/workflows/review.js: shadowed by .*project/.qwen`, `home/.qwen/workflows/review.js: shadowed`,
		"alias.js: it is a symbolic link", "No_Meta.js: neither", `common.cjs: .* ends in \.js or \.mjs`)

	for name, want := range map[string]string{
		"review": "project", "deep-review": "project", "odd": "odd", "mine": "mine", "alias": "linked", "depot:count": "count",
	} {
		if got, err := m.byName(name); err != nil || !strings.HasSuffix(got.Source, "'"+want+"'") {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	for _, name := range []string{"user-review", "inner", "lib/inner", "../loose", "count", "depot:stock", ":count"} {
		_, err := m.byName(name)
		wantError(t, err, codes.NotFound, "available: audit, depot:count, mine, odd, review$")
	}

	m.check(os.Remove(m.path(projectFlows + "review.js")))
	if got, err := m.byName("review"); err != nil || got.Source != "return 'claude'" {
		t.Errorf("after a change on disk: %v, %v", got, err)
	}
}

func TestResolveName(t *testing.T) {
	m := stockedMachine(t)
	inline, err := m.StoreInlineScript(t.Context(), &configv1.StoreInlineScriptRequest{
		Workspace: m.workspace, RunId: "wf_1", Source: withMeta("review", ""),
	})
	m.check(err)
	for path, want := range map[string]string{
		m.path(projectFlows + "review.js"):       "review",
		".qwen/workflows/../workflows/review.js": "review",
		m.path(projectFlows + "Odd_Name.js"):     "odd",
		m.path(projectFlows + "lib/linked.js"):   "alias",
		m.path("home/.claude/workflows/mine.js"): "mine",
		m.path(depot + "workflows/stock.js"):     "depot:count",
		m.path(projectFlows + "lib/inner.js"):    "",
		m.path(userFlows + "review.js"):          "",
		m.path(projectFlows + "deleted.js"):      "",
		"loose.js":                               "",
		inline.Path:                              "",
		"":                                       "",
	} {
		if got, err := m.ResolveName(t.Context(), &configv1.ResolveNameRequest{Workspace: m.workspace, Path: path}); err != nil ||
			got.Name != want {
			t.Errorf("%s: %v, %v; want %q", path, got, err, want)
		}
	}
}

func TestAFileKeepsItsNamesHoweverItIsReached(t *testing.T) {
	m := stockedMachine(t)
	for path, want := range map[string][]string{
		projectFlows + "review.js": {"review", "deep-review"}, projectFlows + "lib/linked.js": {"linked", "alias"},
		userFlows + "review.js": {"review", "user-review"}, depot + "workflows/stock.js": {"stock", "count", "depot:count"},
	} {
		got, err := m.byPath(m.path(path))
		m.check(err)
		wantList(t, got.Workflow.Names, want...)
	}
}

func TestScriptPathRoots(t *testing.T) {
	m := stockedMachine(t)
	m.write(tree{projectFlows + "out.js": "-> project/loose.js", "project/.qwen/workflows-old/a.js": "", depot + "helper.js": ""})
	for _, path := range []string{
		"loose.js", "absent.js", ".qwen/workflows/out.js", ".qwen/workflows/../../loose.js", ".qwen/workflows-old/a.js",
		m.path(depot + "helper.js"),
	} {
		_, err := m.byPath(path)
		wantError(t, err, codes.PermissionDenied, "outside the folders")
	}
	_, err := m.byPath(".qwen/workflows/absent.js")
	wantError(t, err, codes.NotFound, "no file")

	loose, err := m.LoadWorkflow(t.Context(), &configv1.LoadWorkflowRequest{
		Workspace: m.workspace, Target: &configv1.LoadWorkflowRequest_Path{Path: "loose.js"}, AnyPath: true,
	})
	if err != nil || loose.Workflow.Name != "loose" || loose.Workflow.Tier != configv1.Tier_TIER_UNSPECIFIED {
		t.Errorf("a file named by the user: %v, %v", loose, err)
	}

	stored, err := m.StoreInlineScript(t.Context(), &configv1.StoreInlineScriptRequest{
		Workspace: m.workspace, RunId: "wf_1", Source: "return 1",
	})
	m.check(err)
	if got, err := m.byPath(stored.Path); err != nil || !got.Workflow.Generated {
		t.Errorf("the stored script: %v, %v", got, err)
	}
	if info, err := os.Stat(stored.Path); err != nil || info.Mode() != 0o600 ||
		!strings.HasSuffix(stored.Path, "-project/workflows/generated/inline/wf_1.js") {
		t.Errorf("%s: %v, %v", stored.Path, info, err)
	}
	_, err = m.StoreInlineScript(t.Context(), &configv1.StoreInlineScriptRequest{Workspace: m.workspace, RunId: "../x", Source: "return 1"})
	wantError(t, err, codes.InvalidArgument, "not a run id")
}

func TestAnUnusableProjectFileDoesNotYieldToTheUsers(t *testing.T) {
	for reason, files := range map[string]tree{
		"over the limit of 4 MiB":    {projectFlows + "job.js": strings.Repeat(" ", 4<<20+1)},
		"line 2 is not UTF-8":        {projectFlows + "job.js": "\nreturn 'caf\xe9'"},
		"not a regular file":         {projectFlows + "job.js/a": ""},
		"no such file":               {projectFlows + "job.js": "-> nowhere"},
		"leads outside the folders":  {projectFlows + "job.js": "-> project/README"},
		"may not be a symbolic link": {"project/.qwen/workflows": "-> project/other", "project/other/job.js": "return 1"},
		"it leads outside":           {"project/.qwen": "-> other", "other/workflows/job.js": "return 1"},
	} {
		files[userFlows+"job.js"] = "return 'user'"
		m := newMachine(t, files)
		if got, err := m.byName("job"); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, %v; want %s", got, err, reason)
		}
		if names, skipped := m.list(); len(names) > 0 || len(skipped) != 2 {
			t.Errorf("%s: listed %q, skipped %q", reason, names, skipped)
		}
	}

	m := newMachine(t, tree{projectFlows + "a.js": ""})
	m.check(syscall.Mkfifo(m.path(projectFlows+"pipe.js"), 0o600))
	_, err := m.byName("pipe")
	wantError(t, err, codes.FailedPrecondition, "not a regular file")
}

func TestTheDigestCoversTheFilesBytes(t *testing.T) {
	for form, text := range asPeopleSaveIt(withMeta("job", "return 'é'\n")) {
		got, err := newMachine(t, tree{projectFlows + "job.js": text}).byName("job")
		if err != nil || got.Workflow.Digest != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) ||
			got.Workflow.Meta.GetDescription() != "About job" || !strings.Contains(got.Source, "'é'") {
			t.Errorf("%s: %v, %v", form, got, err)
		}
	}
}

func TestSaveWorkflow(t *testing.T) {
	m := newMachine(t, tree{"project/.claude/workflows/old.js": "return 0", projectFlows + "link.js": "-> project/README"})
	save := func(name, source string, replace bool) error {
		_, err := m.SaveWorkflow(t.Context(), &configv1.SaveWorkflowRequest{
			Workspace: m.workspace, Name: name, Source: source, Tier: configv1.Tier_TIER_PROJECT, Replace: replace,
		})
		return err
	}
	m.check(save("job", "return 1", false))
	wantError(t, save("job", "return 2", false), codes.AlreadyExists, "job.js")
	wantError(t, save("old", "return 2", false), codes.AlreadyExists, ".claude/workflows/old.js")
	wantError(t, save("../up", "return 2", false), codes.InvalidArgument, "lower-case letters")
	wantError(t, save("job", " ", true), codes.InvalidArgument, "empty")
	m.check(save("link", "return 3", true))
	wantList(t, []string{m.read(projectFlows + "job.js"), m.read(projectFlows + "link.js"), m.read("project/README")}, "return 1",
		"return 3", "")
}

func agentFile(name, more string) string {
	return "---\nname: " + name + "\ndescription: About " + name + "\n" + more + "\n---\nDo the work.\n"
}

func TestAgentTypesAndSkills(t *testing.T) {
	got := newMachine(t, tree{
		"project/.claude/agents/team/a.md": agentFile("Auditor", "tools: Read, Grep\nmodel: sonnet\npermissionMode: bypassPermissions"),
		"project/.qwen/agents/explore.md":  agentFile("explore", "tools: '*'"),
		"project/.qwen/agents/codex.md":    agentFile("codex", "executor:\n  kind: codex"),
		"project/.qwen/agents/none.md":     agentFile("none", "tools: []"),
		"project/.qwen/agents/reserved.md": agentFile("system", ""),
		"project/.qwen/agents/README.md":   "# Our agents",
		"project/.qwen/agents/outside.md":  "-> private.md",
		"private.md":                       agentFile("private", ""),
		"home/.qwen/agents/a.md":           agentFile("auditor", ""),
		"home/.claude/skills/pdf/SKILL.md": "---\ndescription: Reads PDFs\n" +
			"allowed-tools: Read Bash(pdftotext *)\nuser-invocable: false\n---\nBody",
		"project/.agents/skills/off/SKILL.md": agentFile("off", ""),
		userFile:                              `{"skills": {"disabled": ["OFF"]}}`,
	}).snapshot()
	type summary struct {
		Name, Model          string
		Tools                []string
		NoTools, Unsupported bool
	}
	var agents []summary
	for _, a := range got.AgentTypes[:len(got.AgentTypes)-1] {
		agents = append(agents, summary{a.Name, a.Model, a.Tools, a.NoTools, a.Unsupported != ""})
	}
	wantSame(t, agents, []summary{
		{Name: "codex", Unsupported: true}, {Name: "explore"}, {Name: "none", NoTools: true},
		{Name: "Auditor", Model: "sonnet", Tools: []string{"Read", "Grep"}}, {Name: "general-purpose"},
	})
	wantLines(t, got.Warnings, "reserved.md: the name system is reserved", "outside.md: it leads outside", "ignored permissionMode in")
	if slices.ContainsFunc(got.Warnings, func(w string) bool { return strings.Contains(w, "README") }) {
		t.Errorf("warnings = %q", got.Warnings)
	}
	if len(got.Skills) != 1 || got.Skills[0].Name != "pdf" || got.Skills[0].UserInvocable || !got.Skills[0].ModelInvocable {
		t.Fatalf("skills = %v", got.Skills)
	}
	wantList(t, got.Skills[0].AllowedTools, "Read", "Bash(pdftotext *)")
}

func TestAFileNameThatIsNotUTF8SpoilsNothingElse(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS has no such names")
	}
	m := newMachine(t, tree{
		projectFlows + "caf\xe9.js": "", projectFlows + "job.js": "", "project/.qwen/agents/caf\xe9.md": agentFile("x", ""),
	})
	names, skipped := m.list()
	wantList(t, names, "job")
	wantLines(t, append(skipped, m.snapshot().Warnings...), "caf\uFFFD.js", "caf\uFFFD.md")
}

func TestProjectInstructions(t *testing.T) {
	for want, files := range map[string]tree{
		"agents":   {"project/QWEN.md": " \n", "project/AGENTS.md": "\uFEFFagents\r\n", "project/CLAUDE.md": "agents"},
		"linked":   {"project/QWEN.md": "-> project/docs/a.md", "project/docs/a.md": "linked"},
		"fallback": {"project/QWEN.md": "-> home/notes.md", "home/notes.md": "private", "project/CLAUDE.md": "fallback"},
		"":         {"project/QWEN.md": "-> project/.env", "project/.env": "KEY=private"},
	} {
		wantList(t, []string{newMachine(t, files).snapshot().ProjectInstructions}, want)
	}
}

func BenchmarkGetSnapshot(b *testing.B) {
	files := tree{
		userFile: `{"tools": {"workflowsEnabled": true},
			"permissions": {"allow": ["Bash(go test *)", "Edit(src/**)"], "deny": ["Read(.env)"]}}`,
		"project/.env":      "PORT=3000\nDATABASE_URL=postgres://localhost/app\n",
		"project/AGENTS.md": strings.Repeat("A rule to follow.\n", 300),
	}
	for i := range 10 {
		files[fmt.Sprintf("project/.claude/agents/a%d.md", i)] = agentFile(fmt.Sprint("agent", i), "tools: Read, Grep")
		files[fmt.Sprintf("home/.claude/skills/s%d/SKILL.md", i)] = agentFile(fmt.Sprint("skill", i), "")
	}
	for name, files := range map[string]tree{"bare": nil, "stocked": files} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b, files, strings.Fields(openAIVariables)...)
			b.ReportAllocs()
			for b.Loop() {
				m.snapshot()
			}
		})
	}
}
