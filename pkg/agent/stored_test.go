package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// again starts the bench's agent over, with its transcript so far as the recording.
func (b *bench) again(use *agentv1.StoredReplies) {
	use.Recording, b.spec.Stored = b.messages, use
	b.messages, b.diary = slices.Clone(b.messages[:1]), nil
	b.Forget()
}

// moveTo makes the bench's agent a subagent of a new project with these files.
func (b *bench) moveTo(name string, files map[string]string, adjust func(*configv1.Snapshot)) (root string) {
	root = filepath.Join(b.t.TempDir(), name)
	if err := os.Mkdir(root, 0o700); err != nil {
		b.t.Fatal(err)
	}
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(root, file), []byte(strings.ReplaceAll(text, "ROOT", root)), 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
	stored := b.spec.Stored
	b.become(newKit(b, func(s *configv1.Snapshot) {
		if s.Workspace = root; adjust != nil {
			adjust(s)
		}
	}), &scriptv1.Agent{})
	b.spec.Stored = stored
	return root
}

func (b *bench) missCause() (cause string) {
	for _, m := range b.messages {
		cause += m.MissCause
	}
	return cause
}

func readFile(path string) scripted.Reply {
	return scripted.Use(rules.ToolRead, map[string]string{"file_path": path})
}

func TestStoredRepliesFollowTheProjectToAnotherPath(t *testing.T) {
	b := newBench(t)
	files := map[string]string{"a.txt": "see ROOT/b.txt", "b.txt": "sound"}
	first := b.moveTo(`a "quoted" é`, files, nil)
	b.On("task", readFile(first+"/a.txt"), readFile(first+"/b.txt"), scripted.Say("All is well in "+first+"."))
	b.run()
	if err := os.RemoveAll(first); err != nil {
		t.Fatal(err)
	}

	for range 2 { // a transcript of stored replies is a recording too
		b.again(&agentv1.StoredReplies{})
		root := b.moveTo("other", files, nil)
		equal(t, "answer", b.run().Text, "All is well in "+root+".")
		equal(t, "requests", len(b.Requests("")), 0)
		last := b.messages[len(b.messages)-1]
		equal(t, "paid", last.Usage, nil)
		equal(t, "saved", last.Reused.GetInputTokens(), 100)
	}

	b.again(&agentv1.StoredReplies{})
	root := b.moveTo("third", map[string]string{"a.txt": files["a.txt"], "b.txt": "FAULT"}, nil)
	b.run()
	equal(t, "requests", len(b.Requests("")), 1)
	mentions(t, b.last().LastTool, "FAULT")
	mentions(t, b.last().Messages[1].Calls[0].Arguments, root)
	equal(t, "cause", b.missCause(), "b.txt changed")
}

func TestWhatMakesAMiss(t *testing.T) {
	otherModel := func(s *configv1.Snapshot) { s.Models.Models[0].Id, s.Models.DefaultModel = "other", "other" }
	instructed := func(s *configv1.Snapshot) { s.ProjectInstructions = "Use tabs." }
	noShell := func(s *configv1.Snapshot) { s.Permissions = &configv1.Permissions{Deny: []string{"Bash"}} }
	for name, tc := range map[string]struct {
		use    *agentv1.StoredReplies
		change func(*configv1.Snapshot)
		cause  string
	}{
		"nothing":                   {&agentv1.StoredReplies{}, nil, ""},
		"the model":                 {&agentv1.StoredReplies{}, otherModel, "the model or its settings changed"},
		"instructions":              {&agentv1.StoredReplies{}, instructed, "the instructions changed"},
		"tools":                     {&agentv1.StoredReplies{}, noShell, "the tools or the schema changed"},
		"the model, in a recheck":   {&agentv1.StoredReplies{Recheck: true}, otherModel, ""},
		"tools, in a recheck":       {&agentv1.StoredReplies{Recheck: true}, noShell, ""},
		"instructions in a recheck": {&agentv1.StoredReplies{Recheck: true}, instructed, "the instructions changed"},
		"the model, in a replay":    {&agentv1.StoredReplies{Replay: true}, otherModel, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.moveTo("p", nil, nil)
			b.run()
			b.again(tc.use)
			b.moveTo("p", nil, tc.change)
			b.run()
			equal(t, "cause", b.missCause(), tc.cause)
			equal(t, "asked", len(b.Requests("")) > 0, tc.cause != "")
		})
	}
}

func TestOfflineAMissShowsTheDifference(t *testing.T) {
	b := newBench(t)
	b.moveTo("p", map[string]string{"a.txt": "one\ntwo\nthree\n"}, nil)
	b.On("task", readFile("a.txt"), scripted.Say("done"))
	b.run()
	b.again(&agentv1.StoredReplies{Offline: true})
	b.moveTo("p", map[string]string{"a.txt": "one\n2\nthree\n"}, nil)
	_, err := b.try()
	miss, ok := errors.AsType[*Miss](err)
	if !ok {
		t.Fatalf("error = %v, want a miss", err)
	}
	equal(t, "cause", miss.Cause, "a.txt changed")
	mentions(t, miss.Diff, "@@ line 2\n- ", "two\n+ ")
	equal(t, "requests", len(b.Requests("")), 0)
}

func TestAReusedCallFollowsThePresentRules(t *testing.T) {
	b := newBench(t)
	b.On("task", use("write"), scripted.Say("{tool}"))
	b.run()
	b.again(&agentv1.StoredReplies{})
	b.run()
	equal(t, "story", b.story(), "assistant tool_start SYNC run:write tool assistant")

	b.again(&agentv1.StoredReplies{})
	b.authorize = func(context.Context, *agentv1.Action) (Grant, error) {
		return Grant{Refusal: &agentv1.Refusal{Reason: "a rule denies it"}}, nil
	}
	mentions(t, b.run().Text, "a rule denies it")
	equal(t, "story", b.story(), "assistant tool COMMIT ask assistant")
	equal(t, "cause", b.missCause(), "write is now refused")
}

func TestInARecheckWhatTheWebSaidStands(t *testing.T) {
	for _, recheck := range []bool{true, false} {
		b, page := newBench(t), "then"
		for _, name := range []string{rules.ToolFetch, "mcp__db__query"} {
			b.tool(name, func(context.Context) (tools.Result, error) { return tools.Result{Text: page}, nil })
		}
		b.On("task", use("read", rules.ToolFetch, "mcp__db__query"), scripted.Say("{tool}"))
		b.run()
		b.again(&agentv1.StoredReplies{Recheck: recheck})
		page = "now"
		equal(t, "answer", b.run().Text, map[bool]string{true: "then", false: "now"}[recheck])
		equal(t, "tools run", strings.Count(b.story(), "run:"), map[bool]int{true: 1, false: 3}[recheck])
	}
}

func TestATranscriptWithoutDigestsIsRechecked(t *testing.T) {
	for text, requests := range map[string]int{"old": 0, "new": 1} {
		b, file := newBench(t), "old"
		b.tool("look", func(context.Context) (tools.Result, error) { return tools.Result{Text: file}, nil })
		b.On("task", use("read"), use("look"), scripted.Say("{tool}"))
		b.run()
		for i, m := range b.messages {
			b.messages[i] = proto.CloneOf(m)
			b.messages[i].Request = nil
		}
		b.again(&agentv1.StoredReplies{Recheck: true})
		file = text
		equal(t, "answer", b.run().Text, text)
		equal(t, "requests", len(b.Requests("")), requests)
	}
}

func TestARecordingIsFollowedThroughSummariesAndRestarts(t *testing.T) {
	b := newBench(t)
	b.schema(findings)
	b.tool("long", func(context.Context) (tools.Result, error) {
		return tools.Result{Text: strings.Repeat("text ", 4000)}, nil
	})
	b.tool("overflow", func(context.Context) (tools.Result, error) {
		if b.spec.Stored == nil {
			b.Once("task", scripted.Reply{Status: 400, Text: "prompt is too long"})
		}
		return tools.Result{}, nil
	})
	b.On("task", slices.Concat([]scripted.Reply{use("long", "overflow")}, slices.Repeat([]scripted.Reply{scripted.Structured(`{}`)}, 5),
		[]scripted.Reply{scripted.Structured(`{"findings":[]}`)})...)
	mentions(t, b.run().Failure, "5 tries")
	b.run()

	b.again(&agentv1.StoredReplies{Offline: true})
	equal(t, "answer", b.run().JSON, `{"findings":[]}`)
	mentions(t, b.story(), "summary", "restart")
}

func TestOnlyWholePathsAreMoved(t *testing.T) {
	from, to := folders{"/app/.wt/1", "/app"}, folders{"/tree", "/src"}
	for text, want := range map[string]string{
		"/app":                          "/src",
		"cd /app/x && ls /app.":         "cd /src/x && ls /src.",
		"/app/.wt/1/a /app/.wt/12":      "/tree/a /src/.wt/12",
		"/apple /usr/app ./app /app.js": "/apple /usr/app ./app /app.js",
		"file:///app/a:'/app'":          "file:///src/a:'/src'",
	} {
		equal(t, text, from.move(text, to), want)
	}
	equal(t, "JSON", from.moveInJSON(`{"a":"x\n\/app\/b", "n":1.0}`, to), `{"a":"x\n/src/b", "n":1.0}`)
	equal(t, "the top folder", folders{"/"}.move("a / b", to), "a / b")
}
