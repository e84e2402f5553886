package agent

import (
	"strings"
	"testing"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// BenchmarkDigest measures an agent's first request, and a later one that adds a result of 18 KB.
func BenchmarkDigest(b *testing.B) {
	pool := model.NewPool()
	defer pool.Close()
	spec := &Spec{Model: pool.Client(&configv1.Model{Id: "m", BaseUrl: "http://localhost"})}
	request := &model.Request{System: subagentInstructions, Messages: []*agentv1.Message{{Role: agentv1.Role_ROLE_USER, Text: "task"}}}
	for _, tool := range tools.Builtin(false) {
		request.Tools = append(request.Tools, tool.Definition())
	}
	in := folders{"/home/user/project"}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			(&digester{folders: in}).request(spec, request)
		}
	})
	b.Run("later", func(b *testing.B) {
		d, later, source := &digester{folders: in}, *request, strings.Repeat("// a line of source text\n", 720)
		for b.Loop() {
			later.Messages = append(request.Messages[:1:1], &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, Text: source})
			d.request(spec, &later)
		}
	})
}
