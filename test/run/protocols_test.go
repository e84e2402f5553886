package run_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/test/internal/site"
)

// diligent thinks, uses a tool, and then answers with what the tool returned.
func diligent(r *scripted.Request) (reply scripted.Reply) {
	switch {
	case r.Turn == 0 && strings.HasPrefix(r.Prompt, "Carry out"):
		reply = scripted.Use("write_file", map[string]string{"file_path": "migrated.txt", "content": "done\n"})
	case r.Turn == 0:
		reply = scripted.Use("read_file", map[string]string{"file_path": "main.go"})
	case r.Offers("structured_output"):
		schema := gjson.ParseBytes(r.Tools[len(r.Tools)-1].Parameters)
		reply = scripted.Structured(fill(schema, regexp.MustCompile(`marker\w+`).FindString(r.LastTool)))
	default:
		reply = scripted.Say(r.LastTool)
	}
	reply.Reasoning = "Let me see."
	return reply
}

// fill makes a value for a schema, with text in its strings. A list has one item, unless it is of problems.
func fill(schema gjson.Result, text string) any {
	switch kind := schema.Get("type").Str; {
	case schema.Get("enum").Exists():
		return schema.Get("enum.0").Value()
	case kind == "object":
		members := map[string]any{}
		for name, property := range schema.Get("properties").Map() {
			if members[name] = fill(property, text); name == "problems" {
				members[name] = []string{}
			}
		}
		return members
	case kind == "array":
		return []any{fill(schema.Get("items"), text)}
	case kind == "integer":
		return 1
	case kind == "boolean":
		return true
	}
	return text
}

func TestTheExamplesRunOnEveryProtocol(t *testing.T) {
	for _, protocol := range scriptedtest.Protocols {
		for example, tc := range map[string]struct{ args, path, want string }{
			"audit.js":   {`{}`, "findings.0.verdict.reason", "markerNew"},
			"review.js":  {`{}`, "findings.0.votes.1.reason", "markerNew"},
			"migrate.js": {`{"confirm": false}`, "parts.0.status", "ready"},
		} {
			t.Run(protocol+"/"+example, func(t *testing.T) {
				s := site.Parallel(t)
				s.Env = append(s.Env, s.Model.EnvFor(protocol)...)
				s.Model.OnFunc("", diligent)
				s.Write("main.go", "package markerNew\n")
				s.Commit()
				ran := s.Run("run", site.Repo("examples", example), "--args", tc.args, "--approval-mode", "auto-edit", "--json").Want(0)
				if got := gjson.GetBytes(ran.Outcome().Result, tc.path).Str; got != tc.want {
					t.Errorf("%s = %q, want %q, in %s", tc.path, got, tc.want, ran.Outcome().Result)
				}
				wantReasoningBack(t, s, protocol)
			})
		}
	}
}

func TestReasoningGoesBackAfterAResume(t *testing.T) {
	for _, protocol := range scriptedtest.Protocols {
		t.Run(protocol, func(t *testing.T) {
			s := site.Parallel(t)
			s.Env = append(s.Env, s.Model.EnvFor(protocol)...)
			s.Write("main.go", "package markerNew\n")
			s.Model.OnFunc("", func(r *scripted.Request) scripted.Reply {
				if r.Turn > 0 {
					return scripted.Fail(402)
				}
				return diligent(r)
			})
			id := s.RunScript(`return (await agent('read')).includes('markerNew')`).Want(4).RunID()
			s.Model.Forget()
			s.Model.OnFunc("", diligent)
			s.Run("resume", id, "--json").Want(0).WantResult(`true`)
			wantReasoningBack(t, s, protocol)
		})
	}
}

// wantReasoningBack also shows that the protocol was the one meant.
func wantReasoningBack(t *testing.T, s *site.Site, protocol string) {
	t.Helper()
	path := map[string]string{
		"chat": "messages.2.reasoning_content", "responses": "input.1.encrypted_content", "anthropic": "messages.1.content.0.signature",
	}[protocol]
	requests := s.Model.Requests("")
	if last := requests[len(requests)-1].Body; !strings.HasSuffix(gjson.GetBytes(last, path).Str, "Let me see.") {
		t.Errorf("the last request has no reasoning at %s: %s", path, last)
	}
}
