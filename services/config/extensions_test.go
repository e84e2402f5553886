package config_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

var source = tree{
	"src/qwen-extension.json": `{"name": "depot", "version": "1.0.0"}`,
	"src/workflows/count.js":  withMeta("count", "return 1"),
	"src/workflows/purge.js":  withMeta("purge", "return 0"),
	"src/skills/ask/SKILL.md": agentFile("ask", "allowedTools: [Read]"),
}

func (m *machine) install(request *configv1.InstallExtensionRequest) *configv1.InstallExtensionResponse {
	m.t.Helper()
	request.Workspace = m.workspace
	response, err := m.InstallExtension(m.t.Context(), request)
	m.check(err)
	return response
}

func (m *machine) update(consent *configv1.Consent) *configv1.UpdateExtensionResponse {
	m.t.Helper()
	response, err := m.UpdateExtension(m.t.Context(), &configv1.UpdateExtensionRequest{
		Workspace: m.workspace, Name: "depot", Consent: consent,
	})
	m.check(err)
	return response
}

func (m *machine) wantCount(ending string) {
	m.t.Helper()
	if got, err := m.byName("depot:count"); err != nil || !strings.HasSuffix(got.Source, ending) {
		m.t.Errorf("depot:count = %v, %v; want it to end in %q", got, err, ending)
	}
}

func TestConsentIsToWhatWasShown(t *testing.T) {
	m := newMachine(t, source)
	shown := m.install(&configv1.InstallExtensionRequest{Source: "../src"})
	if !shown.NeedsConsent || len(shown.Extension.Workflows) != 2 {
		t.Fatalf("without consent: %v", shown)
	}
	wantList(t, shown.Extension.Grants, "Read (skill depot:ask)")

	m.write(tree{"src/workflows/count.js": withMeta("count", "return 2")})
	stale := m.install(&configv1.InstallExtensionRequest{
		Source: "../src", Consent: &configv1.Consent{Digest: shown.Extension.ConsentDigest},
	})
	if left, _ := os.ReadDir(m.path("home/.qwen/extensions")); !stale.NeedsConsent || len(left) > 0 {
		t.Fatalf("with consent to other scripts: %v, leaving %v", stale, left)
	}
	m.install(&configv1.InstallExtensionRequest{Source: "../src", Consent: &configv1.Consent{Digest: stale.Extension.ConsentDigest}})
	m.wantCount("return 2")

	_, err := m.InstallExtension(t.Context(), &configv1.InstallExtensionRequest{Workspace: m.workspace, Source: "../src"})
	wantError(t, err, codes.AlreadyExists, "already installed")
}

func TestUpdateFromGitAsksOnlyWhenAScriptChanged(t *testing.T) {
	m := newMachine(t, source)
	commit := func(files tree) {
		m.write(files)
		git := exec.CommandContext(t.Context(), "sh", "-c",
			"git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change")
		git.Dir, git.Env = m.path("src"), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.path("home")}
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	commit(nil)
	m.install(&configv1.InstallExtensionRequest{Source: "file://" + m.path("src"), Consent: &configv1.Consent{Unseen: true}})

	commit(tree{"src/qwen-extension.json": `{"name": "depot", "version": "1.1.0"}`})
	if got := m.update(nil); got.NeedsConsent || got.Extension.Version != "1.1.0" {
		t.Errorf("a new version of the same scripts: %v", got)
	}

	commit(tree{"src/workflows/count.js": withMeta("count", "return 2")})
	asked := m.update(nil)
	wantList(t, asked.Extension.Changed, "depot:count")
	m.wantCount("return 1")
	m.update(&configv1.Consent{Digest: asked.Extension.ConsentDigest})
	m.wantCount("return 2")

	_, err := m.InstallExtension(t.Context(), &configv1.InstallExtensionRequest{
		Workspace: m.workspace, Source: "file://" + m.path("absent"),
	})
	wantError(t, err, codes.FailedPrecondition, "git cannot clone")
}

func TestALinkedScriptThatChangedIsKeptFromModels(t *testing.T) {
	m := newMachine(t, source)
	m.install(&configv1.InstallExtensionRequest{Source: m.path("src"), Link: true, Consent: &configv1.Consent{Unseen: true}})
	m.write(tree{
		"src/workflows/count.js": withMeta("count", "return 2"), "src/skills/ask/SKILL.md": agentFile("ask", "allowedTools: [Read, Bash]"),
	})

	_, err := m.byName("depot:count")
	wantError(t, err, codes.PermissionDenied, "skein extensions update depot")
	_, err = m.byPath(m.path("src/workflows/count.js"))
	wantError(t, err, codes.PermissionDenied, "changed since")
	_, err = m.byName("depot:purge")
	m.check(err)
	forHost, err := m.LoadWorkflow(t.Context(), &configv1.LoadWorkflowRequest{
		Workspace: m.workspace, Target: &configv1.LoadWorkflowRequest_Name{Name: "depot:count"},
	})
	if err != nil || !forHost.Workflow.ConsentOutdated {
		t.Errorf("for a host: %v, %v", forHost, err)
	}
	wantList(t, m.snapshot().Skills[0].AllowedTools, "Read")

	m.update(&configv1.Consent{Unseen: true})
	m.wantCount("return 2")
	wantList(t, m.snapshot().Skills[0].AllowedTools, "Read", "Bash")

	m.write(tree{"src/qwen-extension.json": `{"name": "fresh"}`})
	names, skipped := m.list()
	wantList(t, names)
	wantLines(t, skipped, "now calls itself fresh")

	_, err = m.UninstallExtension(t.Context(), &configv1.UninstallExtensionRequest{Workspace: m.workspace, Name: "depot"})
	m.check(err)
	if _, skipped := m.list(); len(skipped) > 0 || m.read("src/workflows/purge.js") == "" {
		t.Errorf("after uninstalling: %q", skipped)
	}
	_, err = m.UninstallExtension(t.Context(), &configv1.UninstallExtensionRequest{Workspace: m.workspace, Name: ".."})
	wantError(t, err, codes.NotFound, "no extension")
}

func TestAnExtensionFoundInstalledIsConsentedAsFirstSeen(t *testing.T) {
	m := newMachine(t, tree{
		depot + ".claude-plugin/plugin.json": `{"name": "depot"}`, depot + "workflows/a.js": withMeta("count", "return 1"),
	})
	m.snapshot()
	m.write(tree{depot + "workflows/b.js": withMeta("added", "")})
	m.wantCount("return 1")
	_, err := m.byName("depot:added")
	wantError(t, err, codes.PermissionDenied, "consent")
}

func TestWhichOfAnExtensionsFilesCount(t *testing.T) {
	m := newMachine(t, tree{
		depot + "qwen-extension.json": `{"name": "depot",
			"workflows": ["${extensionPath}/flows", "one.js", "../../../outside.js", "absent"]}`,
		depot + "workflows/default.js": withMeta("default", ""),
		depot + "one.js": "export const meta = { name: 'one', description: '" + strings.Repeat("é",
			600) + "', whenToUse: '  ' }",
		depot + "flows/a.js":     withMeta("twin", ""),
		depot + "flows/b.js":     withMeta("twin", ""),
		depot + "flows/big.js":   withMeta("big", strings.Repeat(" ", 256<<10)),
		depot + "flows/bare.js":  "return 1",
		depot + "flows/link.js":  "-> " + depot + "one.js",
		depot + "flows/upper.js": withMeta("Upper", ""),
		"home/outside.js":        withMeta("outside", ""),
	})
	names, skipped := m.list()
	wantList(t, names, "depot:one", "depot:twin")
	wantLines(t, skipped, "b.js: .* same meta.name", "big.js: .* 256 KiB", "bare.js: .* needs", "link.js: .* symbolic link",
		"upper.js: its meta.name", "outside.js: it leads outside", "absent: no such file")
	one, err := m.byName("depot:one")
	m.check(err)
	wantList(t, []string{one.Workflow.Meta.Description, one.Workflow.Meta.WhenToUse}, strings.Repeat("é", 499)+"…", "")
}

func TestEnablement(t *testing.T) {
	m := newMachine(t, tree{depot + "qwen-extension.json": `{"name": "depot"}`, depot + "workflows/a.js": withMeta("count", "")})
	want := func(step string, enabled bool) {
		t.Helper()
		names, _ := m.list()
		if _, err := m.byPath(m.path(depot + "workflows/a.js")); (len(names) == 1) != enabled || (err == nil) != enabled {
			t.Errorf("%s: listed %q; by path: %v", step, names, err)
		}
	}
	choose := func(workspace string, scope configv1.Scope, enabled bool) {
		_, err := m.EnableExtension(t.Context(), &configv1.EnableExtensionRequest{
			Workspace: workspace, Name: "depot", Enabled: enabled, Scope: scope,
		})
		m.check(err)
	}
	want("by default", true)
	m.write(tree{
		"home/.qwen/extensions/extension-enablement.json": `{"depot": {"overrides": ["` + m.workspace + `/", "!` + m.root + `/*"]}}`,
	})
	want("by Qwen Code's last path rule", false)
	m.write(tree{"home/.qwen/extension-store/state.json": `{"extensions": {"1": {
		"name": "depot", "defaultActivation": "disabled", "workspaceOverrides": {"` + m.workspace + `": "enabled"}}}}`})
	want("by Qwen Code's choice for the workspace", true)
	choose(m.workspace, userScope, false)
	want("disabled everywhere", false)
	choose(m.workspace, workspaceScope, true)
	choose(m.root, userScope, false)
	want("enabled here", true)
}

func TestAnExtensionsUnusedPartsAreNamed(t *testing.T) {
	const dir = "home/.qwen/extensions/depot/"
	m := newMachine(t, tree{dir + "qwen-extension.json": `{"name": "depot"}`, dir + "commands/count.toml": ""})
	listed, err := m.ListExtensions(t.Context(), &configv1.ListExtensionsRequest{Workspace: m.workspace})
	m.check(err)
	if skipped := listed.Extensions[0].Skipped; len(skipped) != 1 || skipped[0].Path != m.path(dir+"commands/count.toml") {
		t.Errorf("skipped = %v", skipped)
	}
	_, err = m.EnableExtension(t.Context(), &configv1.EnableExtensionRequest{Workspace: m.workspace, Name: "depot", Scope: userScope})
	m.check(err)
	_, err = m.byName("depot:count")
	wantError(t, err, codes.NotFound, "depot is disabled")
}
