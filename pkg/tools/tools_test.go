package tools_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

type args = map[string]any

// bench is a project with the built-in tools. It runs calls as if they had been approved.
type bench struct {
	testing.TB
	*tools.Env
}

func newBench(t testing.TB, files map[string]string) *bench {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	b := &bench{t, &tools.Env{
		Root:       filepath.Join(fspath.Real(t.TempDir()), "project"),
		CommandEnv: []string{"PATH=" + os.Getenv("PATH")},
		Background: &tools.Background{},
	}}
	t.Cleanup(b.Background.Close)
	b.must(os.Mkdir(b.Root, 0o777))
	b.permit(&configv1.Permissions{})
	for name, text := range files {
		b.write(name, text)
	}
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) permit(permissions *configv1.Permissions) {
	b.Policy = rules.New(&configv1.Snapshot{Workspace: b.Root, Permissions: permissions})
}

func (b *bench) path(name string) string { return filepath.Join(b.Root, name) }

func (b *bench) write(name, text string) {
	b.must(os.MkdirAll(filepath.Dir(b.path(name)), 0o777))
	b.must(os.WriteFile(b.path(name), []byte(text), 0o644))
}

func (b *bench) read(name string) string {
	text, _ := os.ReadFile(b.path(name))
	return string(text)
}

func named(name string) tools.Tool {
	return tools.SelectKnown(tools.Builtin(true), []string{name}, nil)[0]
}

func (b *bench) prepare(tool string, a args) (*tools.Call, error) {
	text, err := json.Marshal(a)
	b.must(err)
	return named(tool).Prepare(b.Env, string(text))
}

func (b *bench) call(tool string, a args) tools.Result {
	b.Helper()
	call, err := b.prepare(tool, a)
	if err != nil {
		return tools.Failure("%v", err)
	}
	result, err := call.Run(b.Context())
	if err != nil || !utf8.ValidString(result.Text) || len(result.Text) > tools.MaxOutput+2048 {
		b.Errorf("%s gave %d bytes, which must be bounded and valid, and error %v", tool, len(result.Text), err)
	}
	return result
}

func (b *bench) want(tool string, a args, text string) {
	b.Helper()
	if got := b.call(tool, a); got.IsError || got.Text != text {
		b.Errorf("%s(%v) = %+.300v, want %q", tool, a, got, text)
	}
}

func (b *bench) wantError(tool string, a args, part string) {
	b.Helper()
	if got := b.call(tool, a); !got.IsError || !strings.Contains(got.Text, part) {
		b.Errorf("%s(%.100v) = %+.300v, want an error with %q", tool, a, got, part)
	}
}

func TestDefinitionsStaySmall(t *testing.T) {
	size := 0
	for _, tool := range tools.Builtin(true) {
		text, err := json.Marshal(map[string]any{"type": "function", "function": tool.Definition()})
		if err != nil {
			t.Fatal(err)
		}
		size += len(text)
	}
	if t.Log(size, "bytes"); size > 5000 {
		t.Errorf("the definitions take %d bytes of every request", size)
	}
}

func TestArgumentsAsModelsSendThem(t *testing.T) {
	b := newBench(t, map[string]string{"a": "x\nx\nz\n"})
	b.want("read_file", args{"file_path": "a", "offset": "2", "limit": json.RawMessage("5.0"), "pages": nil}, "3\tz\n")
	b.want("read_file", args{"file_path": b.path("a"), "offset": 2, "limit": ""}, "3\tz\n")
	b.want("edit", args{"file_path": "./a", "old_string": "x", "new_string": "y", "replace_all": "True"},
		"Edited a: 2 replaced, from line 1.")
	b.wantError("read_file", args{"file_path": "a", "offset": "soon"}, "offset has the wrong type")
	b.wantError("read_file", args{"path": "a"}, "file_path is required")
	b.wantError("write_file", args{"file_path": "a", "content": nil}, "content is required")
}

func FuzzPrepare(f *testing.F) {
	f.Add(`{"file_path":"a","offset":"1e3","pattern":"a/{b,c}/*","command":"ls","url":"example.com","glob":"!*.go,{a","content":""}`)
	f.Add(`[1]`)
	env := newBench(f, nil).Env
	f.Fuzz(func(t *testing.T, text string) {
		for _, tool := range tools.Builtin(true) {
			if call, err := tool.Prepare(env, text); err == nil &&
				!utf8.ValidString(call.Action.Summary+call.Action.Detail+call.Action.Url+strings.Join(call.Action.Paths, "")) {
				t.Errorf("action %v is not valid text", call.Action)
			}
		}
	})
}

func TestSelect(t *testing.T) {
	mcp := func(name string) tools.Tool {
		return tools.Typed(name, "", "{}", func(*tools.Env, struct{}) (*tools.Call, error) { return nil, nil })
	}
	all := append(tools.Builtin(false), mcp("mcp__db__query"), mcp("mcp__dbx__query"))
	for _, c := range []struct{ allow, deny, want string }{
		{"Read Grep Bash", "", "read_file grep_search run_shell_command"},
		{"ReadFile Shell WebSearch Skill", "bash", "read_file"},
		{"mcp__db mcp__dbx__query", "mcp__dbx__*", "mcp__db__query"},
		{"", "Edit Write Glob Grep WebFetch Shell mcp__db mcp__down", "read_file mcp__dbx__query"},
		{"Raed", "", `unknown tool "Raed"`},
		{"", "Bsah", `unknown tool "Bsah"`},
		{"mcp__down__x", "", `unknown tool "mcp__down__x"`},
	} {
		selected, err := tools.Select(all, strings.Fields(c.allow), strings.Fields(c.deny))
		var names []string
		for _, tool := range selected {
			names = append(names, tool.Definition().Name)
		}
		if err != nil && !strings.HasPrefix(err.Error(), c.want) || err == nil && !slices.Equal(names, strings.Fields(c.want)) {
			t.Errorf("Select(%q, %q) = %v, %v; want %s", c.allow, c.deny, names, err, c.want)
		}
	}
	if got := tools.SelectKnown(all, []string{"Teleport"}, nil); len(got) != 0 {
		t.Errorf("a list of unknown tools gave %d tools", len(got))
	}
}

func TestEndsKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept, whole := tools.Ends{Limit: 30}, ""
		for _, piece := range rapid.SliceOf(rapid.StringMatching(`[a-z]{0,50}`)).Draw(t, "pieces") {
			_, _ = kept.Write([]byte(piece))
			whole += piece
		}
		got := kept.String()
		if len(whole) <= 30 && got != whole ||
			len(whole) > 30 && (!strings.HasPrefix(got, whole[:10]+"\n") || !strings.HasSuffix(got, "\n"+whole[len(whole)-20:])) {
			t.Fatalf("kept %q of %q", got, whole)
		}
	})
}

func TestSkill(t *testing.T) {
	b := newBench(t, nil)
	b.Skills = []*configv1.Skill{
		{Name: "release", Body: "Tag $ARGUMENTS.", Directory: "/skills/release", ModelInvocable: true},
		{Name: "deploy", Body: "For people only."},
	}
	b.want("skill", args{"skill": "/Release", "args": "v2"}, "The skill's files are in /skills/release\n\nTag v2.")
	b.wantError("skill", args{"skill": "deploy"}, "the skills are: release")
}
