package rules

import (
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

// world is a home folder, a project and a worktree. Every file that must not leak holds SECRET.
type world struct {
	testing.TB
	top, root string
}

func newWorld(t testing.TB) *world {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	w := &world{TB: t, top: fspath.Real(t.TempDir())}
	w.root = w.top + "/project"
	w.sh(`mkdir -p home/.ssh other/deep tree/vault project/src/deep project/vault project/.qwen; cd project
		for f in .env vault/key ../private ../home/.ssh/id; do echo SECRET > $f; done
		for f in a.txt .env.example src/m.go src/deep/n.go; do echo open > $f; done
		ln -s ../private out; ln -s ../other/deep outdir; ln -s .env alias; ln -s vault safe; ln -s ../nowhere dangling`, w.top)
	return w
}

func (w *world) sh(script, dir string) string {
	w.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// policy reads settings such as "yolo; deny Read(x); allow Edit".
func (w *world) policy(settings string) *Policy {
	permissions := &configv1.Permissions{}
	lists := map[string]*[]string{"allow": &permissions.Allow, "ask": &permissions.Ask, "deny": &permissions.Deny}
	for setting := range strings.SplitSeq(strings.ReplaceAll(settings, "TOP", w.top), "; ") {
		if kind, rule, isRule := strings.Cut(setting, " "); isRule {
			*lists[kind] = append(*lists[kind], rule)
		} else {
			permissions.ApprovalMode = setting
		}
	}
	return New(&configv1.Snapshot{Workspace: w.top + "/project", HomeDir: w.top + "/home", Permissions: permissions})
}

// expect also checks that the rule on offer does allow the action.
func (w *world) expect(settings string, action *agentv1.Action, want Verdict) Decision {
	w.Helper()
	policy := w.policy(settings)
	d := policy.Decide(action)
	if d.Verdict != want || want != Allow && d.Reason == "" {
		w.Errorf("[%s] %s%s%s%v: got %+v, want %v", settings, action.Command, action.Url, action.Summary, action.Paths, d, want)
	}
	if d.AllowRule != "" {
		policy.Allow(d.AllowRule)
		if after := policy.Decide(action); d.Verdict != Ask || after.Verdict != Allow || Validate(d.AllowRule) != nil {
			w.Errorf("[%s] %v: %q leaves %+v", settings, action, d.AllowRule, after)
		}
	}
	return d
}

func (w *world) file(tool, path string) *agentv1.Action {
	kind := agentv1.ActionKind_ACTION_KIND_READ
	if tool == ToolEdit || tool == ToolWrite {
		kind = agentv1.ActionKind_ACTION_KIND_EDIT
	}
	return &agentv1.Action{Tool: tool, Kind: kind, Root: w.root, Paths: []string{filepath.Join(w.root, path)}}
}

func TestModes(t *testing.T) {
	w := newWorld(t)
	mcp := func(readOnly bool) *agentv1.Action {
		return &agentv1.Action{Tool: "mcp__db__query", Kind: agentv1.ActionKind_ACTION_KIND_MCP, ReadOnly: readOnly}
	}
	for _, c := range []struct {
		action *agentv1.Action
		writes bool
		want   [4]Verdict
	}{
		{w.file(ToolRead, "a.txt"), false, [4]Verdict{Allow, Allow, Allow, Allow}},
		{w.file(ToolRead, ".env"), false, [4]Verdict{Ask, Ask, Ask, Allow}},
		{w.file(ToolGrep, ".."), false, [4]Verdict{Ask, Ask, Ask, Allow}},
		{w.file(ToolEdit, "a.txt"), true, [4]Verdict{Deny, Ask, Allow, Allow}},
		{w.file(ToolWrite, ".qwen/workflows/w.js"), true, [4]Verdict{Deny, Ask, Ask, Allow}},
		{w.command("ls"), false, [4]Verdict{Allow, Allow, Allow, Allow}},
		{w.command("echo x > f"), true, [4]Verdict{Deny, Ask, Ask, Allow}},
		{fetching("https://example.com"), false, [4]Verdict{Ask, Ask, Ask, Allow}},
		{mcp(true), false, [4]Verdict{Ask, Ask, Ask, Allow}},
		{mcp(false), true, [4]Verdict{Deny, Ask, Ask, Allow}},
		{WorkflowAction(nil, "", ""), false, [4]Verdict{Ask, Ask, Ask, Allow}},
		{&agentv1.Action{Tool: "todo_write", Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL}, false, [4]Verdict{Allow, Allow, Allow, Allow}},
		{&agentv1.Action{Tool: "skill", Name: "ext:x", Kind: agentv1.ActionKind_ACTION_KIND_OTHER}, false,
			[4]Verdict{Ask, Ask, Ask, Allow}},
	} {
		for i, mode := range []string{"plan", "auto", "acceptEdits", "YOLO"} {
			tool := c.action.Tool
			if d := w.expect(mode, c.action, c.want[i]); d.Writes != c.writes {
				t.Errorf("%s: %v writes = %v", mode, c.action, d.Writes)
			}
			w.expect(mode+"; allow "+tool+"; ask "+tool+"; deny "+tool, c.action, Deny)
			if d := w.expect(mode+"; allow "+tool+"; ask "+tool, c.action, max(c.want[i], Ask)); d.AllowRule != "" {
				t.Errorf("%s is offered against an ask rule", d.AllowRule)
			}
		}
	}
	if _, err := ParseMode("yoyo"); err == nil {
		t.Error("an unknown mode passed")
	}
}

func TestProtectedNamesThatAreLinks(t *testing.T) {
	w := newWorld(t)
	w.sh("rm -r .env .qwen; mkdir conf; ln -s vault/key .env; ln -s conf .qwen; ln -s ../a.txt src/.env.local", w.root)
	for _, path := range []string{".env", "vault/key", "src/.env.local"} {
		w.expect("", w.file(ToolRead, path), Ask)
		w.commands("", Ask, "cat "+path)
	}
	w.expect("auto-edit", w.file(ToolWrite, ".qwen/settings.json"), Ask)
	w.expect("auto-edit", w.file(ToolWrite, "conf/settings.json"), Ask)
	w.expect("", w.file(ToolRead, "conf/settings.json"), Allow)
	w.expect("auto-edit", w.file(ToolEdit, "a.txt"), Allow)
}

func TestARunInTheHomeFolderKeepsOutOfItsDotFiles(t *testing.T) {
	w := newWorld(t)
	w.root = w.top + "/home"
	for _, c := range []struct {
		action *agentv1.Action
		want   Verdict
	}{
		{w.file(ToolRead, ".ssh/id"), Ask}, {w.command("cat ~/.ssh/id"), Ask}, {w.command("grep -r x"), Ask},
		{w.file(ToolEdit, ".bashrc"), Ask},
		{w.command("ls -a"), Allow}, {w.file(ToolEdit, "notes/.gitignore"), Allow},
	} {
		w.expect("auto-edit", c.action, c.want)
	}
}

func TestAPrivateAddressMayBeNamedWithItsPort(t *testing.T) {
	w := newWorld(t)
	w.expect("allow WebFetch(domain:localhost:3000)", fetching("http://localhost:3000/"), Allow)
	w.expect("allow WebFetch(domain:localhost:3000)", fetching("http://localhost:3001/"), Ask)
}

func TestPaths(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		settings, tool, path string
		want                 Verdict
	}{
		{"", ToolRead, ".env.example", Allow},
		{"", ToolRead, "src/.ENV.local", Ask},
		{"", ToolRead, "alias", Ask},
		{"", ToolRead, "out", Ask},
		{"", ToolRead, "../project-twin/[a], Bash(x)", Ask},
		{"auto-edit", ToolWrite, "dangling", Ask},
		{"auto-edit", ToolWrite, "src/.GIT/config", Ask},
		{"auto-edit", ToolWrite, ".mcp.json", Ask},
		{"allow Read", ToolRead, "../private", Ask},
		{"allow Read(**)", ToolRead, ".env", Ask},
		{"allow Read(.env)", ToolRead, ".env", Allow},
		{"allow Read(~/.ssh/**)", ToolGrep, "../home/.ssh", Allow},
		{"allow Read(/TOP/private)", ToolRead, "out", Allow},
		{"allow Edit", ToolWrite, ".claude/settings.json", Ask},
		{"allow Edit(.claude/notes/**)", ToolWrite, ".claude/notes/n", Allow},
		{"allow Edit(src/**)", ToolWrite, "src/new/f", Allow},
		{"allow Edit(src/**)", ToolWrite, "a.txt", Ask},
		{"allow Edit(outdir/**)", ToolWrite, "outdir/f", Ask},
		{"allow Write(*.md)", ToolEdit, "a.md", Ask},
		{"yolo; deny Read(./vault/**)", ToolGrep, "safe", Deny},
		{"yolo; deny Read(safe/**)", ToolRead, "vault/key", Deny},
		{"yolo; deny ReadFile(/vault)", ToolRead, "VAULT/key", Deny},
		{"yolo; deny Read(vault/)", ToolEdit, "src/vault/key", Deny},
		{"yolo; deny Read(TOP/private)", ToolRead, "out", Deny},
		{"yolo; deny Read(**/.ssh/**)", ToolRead, "../home/.ssh/id", Deny},
		{"yolo; deny Read(project)", ToolRead, "a.txt", Allow},
		{"yolo; deny Write(*.{go,ts})", ToolEdit, "src/m.go", Deny},
		{"yolo; deny Edit(src/**)", ToolRead, "src/m.go", Allow},
		{"yolo; deny Read(a.txt", ToolRead, "a.txt", Allow},
	} {
		w.expect(c.settings, w.file(c.tool, c.path), c.want)
	}
}

func TestAWorktreeAgentStaysInItsWorktree(t *testing.T) {
	w := newWorld(t)
	w.root = w.top + "/tree"
	w.expect("allow Edit(./src/**)", w.file(ToolEdit, "src/m.go"), Allow)
	w.expect("yolo; deny Read(/TOP/project/vault/**)", w.file(ToolRead, "vault/key"), Deny)
	w.expect("", w.file(ToolRead, "../project/a.txt"), Ask)
	w.expect("yolo", w.command("echo x > ../project/a.txt"), Deny)
	w.expect("yolo", w.command("cd "+w.top+"/project && make"), Deny)
	w.expect("yolo", w.command("cd "+w.root+" && make"), Allow)
	if d := w.expect("yolo", w.file(ToolEdit, "../project/a.txt"), Deny); !strings.Contains(d.Reason, w.root+"/a.txt") {
		t.Errorf("the reason does not lead to the twin: %s", d.Reason)
	}
}

func TestWorkflowRules(t *testing.T) {
	w := newWorld(t)
	digest := strings.Repeat("0123456789abcdef", 4)
	saved := &configv1.Workflow{Name: "audit", Names: []string{"audit", "Deep-Audit"}, Path: w.root + "/.qwen/workflows/audit.js",
		Digest: digest}
	byName, byPath, inline := WorkflowAction(saved, "audit", ""), WorkflowAction(saved, "", saved.Path), WorkflowAction(nil, "", "")
	for settings, want := range map[string][3]Verdict{
		"allow Workflow":                                           {Allow, Allow, Allow},
		"allow Workflow(*)":                                        {Ask, Ask, Ask},
		"allow workflow( name : AUD* )":                            {Allow, Ask, Ask},
		"allow Workflow(scriptPath:*/workflows/*)":                 {Ask, Allow, Ask},
		"allow Workflow(name:audit,sha256:" + digest[:16] + ")":    {Allow, Ask, Ask},
		"allow Workflow(name:audit,sha256:" + digest[:8] + ")":     {Ask, Ask, Ask},
		"allow Workflow(name:audit,sha256:" + digest[:63] + "0)":   {Ask, Ask, Ask},
		"yolo; deny Workflow(name:deep-audit)":                     {Deny, Deny, Allow},
		"yolo; deny Workflow(scriptPath:.qwen/workflows/audit.js)": {Deny, Deny, Allow},
		"yolo; ask Workflow(sha256:" + digest + ")":                {Ask, Ask, Allow},
	} {
		for i, action := range []*agentv1.Action{byName, byPath, inline} {
			w.expect(settings, action, want[i])
		}
	}
	w.expect("allow Workflow(scriptPath:ok/*)", WorkflowAction(saved, "", "ok/../audit.js"), Ask)
	if got := w.expect("", byName, Ask).AllowRule; got != "workflow(name:audit,sha256:"+digest+")" {
		t.Errorf("offered %q", got)
	}
	generated := &configv1.Workflow{Path: w.top + "/generated/inline/wf_1.js", Digest: digest}
	for _, action := range []*agentv1.Action{inline, WorkflowAction(generated, "", generated.Path), WorkflowAction(saved, "", "a,b.js")} {
		if got := w.expect("", action, Ask).AllowRule; got != "" {
			t.Errorf("offered %q", got)
		}
	}
}

func fetching(address string) *agentv1.Action {
	return &agentv1.Action{Tool: ToolFetch, Kind: agentv1.ActionKind_ACTION_KIND_FETCH, Url: address}
}

// Nothing here connects or looks a name up.
func TestFetchRules(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		settings, url string
		want          Verdict
	}{
		{"allow WebFetch(domain:example.com)", "https://docs.EXAMPLE.com./x", Allow},
		{"allow WebFetch(domain:example.com)", "https://notexample.com", Ask},
		{"allow WebFetch(example.com)", "https://example.com@example.org", Ask},
		{"allow WebFetch(https://example.com/docs)", "https://example.com/docs/a", Allow},
		{"allow WebFetch(https://example.com/docs/*)", "https://example.com/docs/../admin", Ask},
		{"allow WebFetch(domain:*)", "http://localhost:3000", Ask},
		{"allow WebFetch", "http://[::ffff:10.0.0.1]/", Ask},
		{"allow WebFetch(domain:localhost)", "http://[::1]:3000", Allow},
		{"allow WebFetch(domain:10.0.0.0/8)", "http://10.1.2.3", Allow},
		{"yolo; deny WebFetch(domain:example.com)", "https://ｅxample.com", Deny},
	} {
		w.expect(c.settings, fetching(c.url), c.want)
	}
	for want, addresses := range map[bool]string{
		true: "127.0.0.2 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1 fd00::1 " +
			"::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::",
		false: "203.0.113.7 172.32.0.1 2001:db8::1 64:ff9b::cb00:7107",
	} {
		for address := range strings.FieldsSeq(addresses) {
			ip := netip.MustParseAddr(address)
			if err := w.policy("allow WebFetch(domain:example.com)").MayConnect("example.com", ip); (err != nil) != want {
				t.Errorf("a name that leads to %s: %v", ip, err)
			}
			if err := w.policy("allow WebFetch(domain:"+address+")").MayConnect("example.com", ip); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestNamedRules(t *testing.T) {
	w := newWorld(t)
	query := &agentv1.Action{Tool: "mcp__my_db__query", Kind: agentv1.ActionKind_ACTION_KIND_MCP}
	for rule, want := range map[string]Verdict{"mcp__my.db": Allow, "mcp__my_db__*": Allow, "mcp__my_db__query": Allow, "mcp__my": Ask,
		"mcp__my_db__q": Ask} {
		w.expect("allow "+rule, query, want)
	}
	explore := &agentv1.Action{Tool: ToolAgent, Name: "Explore", Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL}
	w.expect("deny Task(explore)", explore, Deny)
	w.expect("deny Agent(Plan); deny Skill(Explore)", explore, Allow)

	policy := w.policy("deny Edit; deny Bash(rm *); deny WebFetch(*)")
	disabled := slices.DeleteFunc([]string{ToolRead, ToolWrite, ToolShell, ToolFetch},
		func(tool string) bool { return !policy.Disabled(tool) })
	if !slices.Equal(disabled, []string{ToolWrite, ToolFetch}) {
		t.Errorf("disabled = %v", disabled)
	}
}

func TestValidate(t *testing.T) {
	for _, rule := range []string{"Bash(git commit:*)", "WebSearch", "save_memory", "mcp__a__*", "Read(a), Edit({b,c})",
		"Bash(exact:echo ')', x)"} {
		if err := Validate(rule); err != nil {
			t.Error(err)
		}
	}
	for _, rule := range []string{"", "Bash(rm", "rm -rf", "Read([)", "Workflow(audit)", "Workflow(name:a,sha256:abc)", "mcp__a(b)"} {
		if Validate(rule) == nil {
			t.Errorf("%q passed", rule)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, rule := range []string{`Read(~/a\*/{b,c}/**), Bash(x:*)`, "Workflow(scriptPath:~/*,sha256:*)", "WebFetch(https://*.a:1/b*)"} {
		f.Add(rule)
	}
	w := newWorld(f)
	actions := []*agentv1.Action{w.file(ToolEdit, "a.txt"), w.command("cat a.txt $X"), fetching("https://a.example"),
		WorkflowAction(&configv1.Workflow{Path: "/a"}, "a", "")}
	f.Fuzz(func(t *testing.T, rule string) {
		denying := New(&configv1.Snapshot{Workspace: w.root,
			Permissions: &configv1.Permissions{Deny: []string{rule}, Allow: []string{rule}}})
		for _, action := range actions {
			if denying.Decide(action).Verdict == Allow {
				t.Errorf("%q allows more than it denies: %v", rule, action)
			}
		}
	})
}
