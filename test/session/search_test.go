package session_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
)

func TestASessionSearchesTheWebAndCountsWhatThatUsed(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"security": {"auth": {"selectedType": "anthropic"}}}`, func(r *rig) {
		r.Setenv("ANTHROPIC_BASE_URL", r.Model.URL)
		r.Setenv("ANTHROPIC_MODEL", "claude-sonnet-5")
	}).open("interactive", "", "WebSearch")
	c.Model.On("skeins", scripted.Reply{Text: "Coils of yarn.", Sources: []string{"https://wool.example/skein"}})
	prompt := c.script(scripted.Use("web_search", object{"query": "skeins"}))
	same(t, c.turn().last().Usage.InputTokens, 300)
	c.want(c.Model.Wait(prompt, 2).LastTool, "Coils of yarn", "wool.example/skein")
}
