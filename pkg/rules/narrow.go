package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules/internal/shell"
)

// Narrow gives a read-only command line whose searches leave out the .env files that they would
// come upon, and the names of those files. It gives the line as it is unless that change alone
// lets it run unasked.
func (p *Policy) Narrow(line, root, dir string) (narrowed string, skipped []string) {
	j := p.judge(root)
	// Judging a search walks its folders, which is not worth doing twice where nothing would ask.
	isInLine := func(word string) bool { return strings.Contains(line, word) }
	seesHidden := slices.ContainsFunc([]string{"grep ", " --hidden", " -uu"}, isInLine)
	if !seesHidden || j.mode == ModeYolo && len(j.deny)+len(j.ask) == 0 {
		return line, nil
	}
	j.envFiles = map[string]bool{}
	if d, writes := j.command(line, dir); writes || d.Verdict == Allow || len(j.envFiles) == 0 {
		return line, nil
	}
	skipped = slices.Sorted(maps.Keys(j.envFiles))
	narrowed = shell.Excluding(line, skipped)
	if d, writes := j.command(narrowed, dir); writes || d.Verdict != Allow {
		return line, nil
	}
	return narrowed, skipped
}
