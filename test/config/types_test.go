package config_test

import (
	"os/exec"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// typed has a line that must not pass after each @ts-expect-error.
const typed = `/// <reference path="./skein.d.ts" />
const answer = await agent('look', {
  schema: {
    type: 'object',
    properties: {
      bugs: { type: 'array', items: { type: 'object', properties: { line: { type: 'integer' } }, required: ['line'] } },
      severity: { type: 'string', enum: ['high', 'low'] },
      note: { type: ['string', 'null'] },
      either: { anyOf: [{ type: 'boolean' }, { const: 3 }] },
    },
    required: ['bugs', 'severity', 'either'],
  },
})
// @ts-expect-error: a failed agent gives null
answer.bugs
if (answer) {
  /** @type {[number[], 'high' | 'low', string | null | undefined, boolean | 3]} */
  const fields = [answer.bugs.map((bug) => bug.line), answer.severity, answer.note, answer.either]
  // @ts-expect-error: no such field
  answer.bgus
  // @ts-expect-error: a number
  answer.bugs[0].line.trim()
  // @ts-expect-error: not in the enum
  answer.severity === 'medium'
  // @ts-expect-error: it is optional
  answer.note.length
}

const kept = { type: 'object', properties: { a: { type: 'string' } } }
log((await agent('anything goes', { schema: kept }))?.whatever)
const cast = /** @type {const} */ ({ type: 'object', properties: { a: { type: 'string' } }, required: ['a'] })
// @ts-expect-error: a string
log((await agent('typed', { schema: cast }))?.a.toFixed())
// @ts-expect-error: no such option
await agent('typo', { lable: 'x' })
export {}
`

func TestTheStarterPassesTheTypeCheckAndSchemasGiveTypes(t *testing.T) {
	s := site.Parallel(t)
	s.Run("new", "triage").Want(0)
	tsc := site.Repo("services", "gateway", "web", "node_modules", ".bin", "tsc")
	check := exec.CommandContext(t.Context(), tsc, "--noEmit", "--allowJs", "--checkJs", "--strict",
		"--target", "es2022", "--module", "es2022",
		s.Path(".qwen/workflows/triage.js"), s.Save("typed", typed))
	check.Dir = s.Project
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("tsc: %v\n%s", err, output)
	}
}
