package config_test

import "testing"

func TestTrustDoesNotCoverALinkThatAnAgentCouldMake(t *testing.T) {
	m := newMachine(t, tree{
		"home/dotfiles/mine.md": "The user's own.", "home/private.md": "A diary.", "project/.env": "KEY=secret",
		"project/docs/kept.md": "Kept.", "project/docs/diary.md": "-> home/private.md", "project/docs/key.md": "-> project/.env",

		"project/.claude/commands/mine.md":  "-> home/dotfiles/mine.md",
		"project/.claude/commands/kept.md":  "-> project/docs/kept.md",
		"project/.claude/commands/diary.md": "-> project/docs/diary.md",
		"project/.claude/commands/key.md":   "-> project/docs/key.md",
	})
	snapshot := m.trust(true).snapshot()
	var bodies []string
	for _, skill := range snapshot.Skills {
		bodies = append(bodies, skill.Body)
	}
	wantList(t, bodies, "Kept.", "The user's own.")
	wantLines(t, snapshot.Warnings, `diary.md: it leads outside`, `key.md: it is a link to a file that is not Markdown`)
}
