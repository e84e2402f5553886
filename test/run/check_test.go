package run_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/script"
	"github.com/skein/skein/test/internal/site"
)

func TestCheckCatchesAnUnknownOption(t *testing.T) {
	s := site.Parallel(t)
	const typos = "const timeout = 1\nawait agent('a', { lable: 'x' })\nawait exec('ls', { timeout })"
	s.Save("typos", typos)
	s.Run("check", "typos").Want(1, `error: .*typos\.js:2:20: agent\(\) has no option "lable": did you mean "label"`,
		`3:20: exec\(\) has no option "timeout"`)
	s.Write(".claude/workflows/theirs.js", typos)
	s.Run("check", "theirs").Want(0, `warning: .*"lable"`)

	s.Save("sound", `const key = 'label', more = {}
		await agent('a', { [key]: 'x', ...more, unused: undefined, schema: { type: 'object', lable: 1 } })
		{ const exec = () => {}; exec('ls', { anything: 1 }) }`)
	s.Run("check", "sound").Want(0, `^ok`)
}

func TestCheckKnowsTheOptionsThatARunTakes(t *testing.T) {
	s := site.Parallel(t)
	for _, function := range []string{"agent", "exec", "checkpoint", "workflow", "worktree"} {
		known := script.OptionsOf(function)
		call := fmt.Sprintf("await %s(%s{ somethingElseEntirely: 1 })", function, strings.Repeat("'x', ", known.Argument))
		s.RunScript(call).Want(1, `(?m)its options are `+regexp.QuoteMeta(strings.Join(known.Names, ", "))+`$`)
	}
}
