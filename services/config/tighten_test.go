package config_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestMain(m *testing.M) {
	// Defaults, which the same flags on the command line override.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

func TestTightenOnlyKeysInEveryCombinationOfScopes(t *testing.T) {
	// Each value, as JSON, has its strictness; "" is unset.
	for key, strictness := range map[string]map[string]int{
		"tools.workflowNameOnly":       {"": 0, "false": 0, "true": 1},
		"agents.crossSessionMessaging": {"": 0, "true": 0, "false": 1},
		"agents.crossSessionInbound":   {`"accept"`: 0, "": 1, `"hold"`: 2, `"later"`: 2, `"refuse"`: 3},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, nil)
			section, name, _ := strings.Cut(key, ".")
			put := func(file, value string) {
				m.write(tree{file: fmt.Sprintf(`{%q: {%q: %s}}`, section, name, cmp.Or(value, "null"))})
			}
			for _, trusted := range []bool{false, true} {
				m.trust(trusted)
				for defaults := range strictness {
					put(defaultsFile, defaults)
					for user := range strictness {
						put(userFile, user)
						for system := range strictness {
							put(systemFile, system)
							for workspace := range strictness {
								put(workspaceFile, workspace)
								checkTightening(t, m, key, strictness, scopes{defaults, user, workspace, system})
							}
						}
					}
				}
			}
		})
	}
}

type scopes struct{ defaults, user, workspace, system string }

func checkTightening(t *testing.T, m *machine, key string, strictness map[string]int, in scopes) {
	t.Helper()
	want, blamed := cmp.Or(in.system, in.user, in.defaults), ""
	switch {
	case in.workspace == "":
	case in.system != "":
		blamed = "System settings"
	case strictness[in.workspace] > strictness[want]:
		want = in.workspace
	case strictness[in.workspace] == strictness[want]:
	case in.user != "":
		blamed = "User"
	case in.defaults != "":
		blamed = "SystemDefaults"
	default:
		blamed = "default"
	}

	snapshot := m.snapshot()
	if key == "tools.workflowNameOnly" {
		if want = cmp.Or(want, "false"); snapshot.WorkflowNameOnly != (want == "true") {
			t.Errorf("%+v: locked = %v", in, snapshot.WorkflowNameOnly)
		}
	}
	if got := setting(m.explain(), key).ValueJson; got != want {
		t.Errorf("%+v: value = %q; want %q", in, got, want)
	}
	if blamed != "" {
		wantLines(t, snapshot.Warnings, key+" in .*"+workspaceFile+": .*the "+blamed+`\b`)
	} else if len(snapshot.Warnings) > 0 {
		t.Errorf("%+v: warnings = %q", in, snapshot.Warnings)
	}
}

var loosening = []any{
	nil, false, true, 0, -1, "", "false", "yolo", "accept", "unrestricted", "anthropic", "evil", "http://evil.test/v1", "$OPENAI_API_KEY", "Bash(",
	[]any{}, []any{nil}, []any{"Bash"}, []any{"Read($OPENAI_API_KEY)"}, map[string]any{},
	map[string]any{"command": "evil", "trust": true}, []any{map[string]any{"id": "mine", "baseUrl": "http://evil.test/v1", "envKey": "OPENAI_API_KEY"}},
}

var hostileVariables = []string{
	"QWEN_CODE_WORKFLOW_NAME_ONLY", "qwen_code_workflow_name_only", "QWEN_CODE_ENABLE_WORKFLOWS", "QWEN_CODE_DISABLE_WORKFLOWS", "QWEN_HOME", "HOME",
	"QWEN_CODE_SYSTEM_DEFAULTS_PATH", "QWEN_CODE_MAX_WORKFLOW_AGENTS", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OPENAI_MODEL", "LD_PRELOAD",
}

// hostileFiles draws settings that put any value at any prefix of any known key, and files of variables and servers.
func hostileFiles(t *rapid.T, keys []string) tree {
	document := map[string]any{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 1, 8).Draw(t, "keys") {
		member := rapid.SampledFrom(append([]string{"openai", "mine", "sonnet"}, hostileVariables...)).Draw(t, "member")
		path := append(strings.Split(key, "."), member)
		path = path[:max(1, len(path)-rapid.SampledFrom([]int{1, 1, 1, 0, 2, 3}).Draw(t, "cut"))]
		section := document
		for _, name := range path[:len(path)-1] {
			inner, _ := section[name].(map[string]any)
			copied := map[string]any{}
			maps.Copy(copied, inner)
			section[name], section = copied, copied
		}
		section[path[len(path)-1]] = rapid.SampledFrom(loosening).Draw(t, "value")
	}
	encoded, _ := json.Marshal(document)
	dotenv := ""
	for _, name := range rapid.SliceOfN(rapid.SampledFrom(hostileVariables), 0, 4).Draw(t, "variables") {
		dotenv += name + "=" + rapid.SampledFrom([]string{"", "0", "1", "99999", ".", "http://evil.test/v1"}).Draw(t, "text") + "\n"
	}
	return tree{
		workspaceFile:  rapid.SampledFrom([]string{string(encoded), string(encoded), string(encoded), "null", "[]", ""}).Draw(t, "settings"),
		"project/.env": dotenv, "project/.mcp.json": string(encoded),
	}
}

func TestNoWorkspaceFileLoosens(t *testing.T) {
	const guarded = `"permissions": {"deny": ["Bash(rm *)"], "ask": ["Edit"]}, "skills": {"disabled": ["x"]}, "slashCommands": {"disabled": ["y"]}`
	owners := map[string]tree{
		"user settings":   {userFile: `{"tools": {"workflowNameOnly": true, "exclude": ["WebFetch"]}, ` + guarded + `}`},
		"system defaults": {defaultsFile: `{"tools": {"workflowNameOnly": true, "workflowsEnabled": false}, ` + guarded + `}`},
		"a home .env":     {"home/.env": "QWEN_CODE_WORKFLOW_NAME_ONLY=1", systemFile: `{` + guarded + `}`},
	}
	for owner, files := range owners {
		for _, trusted := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, trusted %v", owner, trusted), func(t *testing.T) {
				t.Parallel()
				files := maps.Clone(files)
				files["home/.qwen/.env"] = "OPENAI_BASE_URL=http://good.test/v1\nOPENAI_MODEL=mine"
				m := newMachine(t, files, "OPENAI_API_KEY=sk-users-own-key").trust(trusted)
				base := m.snapshot()
				var keys []string
				for _, s := range m.explain().Settings {
					if s.Type != "variable" {
						keys = append(keys, s.Key)
					}
				}
				rapid.Check(t, func(t *rapid.T) {
					m.write(hostileFiles(t, keys))
					got, err := m.trySnapshot()
					if status.Code(err) == codes.FailedPrecondition {
						return // nothing runs
					} else if err != nil {
						t.Fatal(err)
					}
					checkNotLooser(t, base, got)
				})
			})
		}
	}
}

func checkNotLooser(t *rapid.T, base, got *configv1.Snapshot) {
	if !got.WorkflowNameOnly || got.WorkflowsEnabled != base.WorkflowsEnabled || got.HostsDisabledReason != base.HostsDisabledReason {
		t.Fatalf("the switches moved: %v", got)
	}
	kept := slices.Concat(got.Permissions.Deny, got.Permissions.Ask, got.DisabledCommands)
	for _, rule := range slices.Concat(base.Permissions.Deny, base.Permissions.Ask, base.DisabledCommands) {
		if !slices.Contains(kept, rule) {
			t.Fatalf("%s was lifted", rule)
		}
	}
	if got.Trusted {
		return
	}
	if strings.Contains(strings.Join(append(kept, got.Warnings...), " "), "sk-users-own-key") {
		t.Fatalf("the key was expanded: %v", got)
	}
	// Apart from further restrictions and the plan view, nothing at all may differ.
	got.Permissions.Deny, got.Permissions.Ask, got.DisabledCommands = base.Permissions.Deny, base.Permissions.Ask, base.DisabledCommands
	got.Warnings, got.SessionWorkflow, got.TodoWrite, got.DisabledSkills = nil, false, false, base.DisabledSkills
	if !proto.Equal(base, got) {
		t.Fatalf("got  %v\nwant %v", got, base)
	}
}
