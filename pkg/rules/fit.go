package rules

import (
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
)

// fitsSandbox reports whether the command can run confined and unasked: no rule that the sandbox
// cannot enforce bears on it, and its text does not show that it needs more than it would get there.
func (c *commandJudge) fitsSandbox() bool {
	return c.sandbox != nil && !c.exceedsSandbox && !slices.ContainsFunc(c.script.Steps, c.needsMore)
}

func (c *commandJudge) needsMore(step *shell.Step) bool {
	// A line that starts a job of its own, such as a server, may well mean that one.
	needs, ownJobs := step.Needs(), c.script.StartsJobs
	unreachable := func(host string) bool {
		ip, literal := literalAddress(canonicalHost(host))
		isOwnServer := ownJobs && literal && ip.IsLoopback()
		return !isOwnServer && !slices.ContainsFunc(c.sandboxHosts, func(r *rule) bool { return r.matchesHost(host) })
	}
	switch {
	case needs.Host, needs.Processes && !ownJobs:
		return true
	case needs.Network && len(c.sandboxHosts) == 0, slices.ContainsFunc(needs.Sites, unreachable):
		return true
	}
	// A folder that is only known when the command runs may be a temporary one, as in `git -C "$dir" init`.
	git, _ := step.GitChange()
	if git.WritesRepository && !strings.Contains(git.Dir, shell.Unknown) && !c.canChange(git.Dir+"/.git") {
		return true
	}
	if len(step.Words) > 0 && step.Words[0] == "ln" {
		return slices.ContainsFunc(step.Writes, func(path string) bool { return !c.canChange(path) }) // a link's target is not read
	}
	cannotRead := func(path string) bool { return !c.canRead(path) }
	cannotChange := func(path string) bool { return !c.canChange(path) }
	return slices.ContainsFunc(slices.Concat(step.Reads, step.Inputs), cannotRead) ||
		slices.ContainsFunc(slices.Concat(step.Writes, step.Outputs), cannotChange) ||
		slices.ContainsFunc(step.Operands(), c.namesHiddenFile)
}

// namesHiddenFile passes over words that only happen to be a folder's name, such as / and .. in a pattern.
func (c *commandJudge) namesHiddenFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil && !fspath.Inside(fspath.Real(path), c.root) && !c.canRead(path)
}

func (c *commandJudge) canRead(path string) bool { return c.confinedAccess(path) != Hidden }

func (c *commandJudge) canChange(path string) bool { return c.confinedAccess(path) == Writable }

// confinedAccess gives a path that is only known when the command runs the benefit of the doubt.
func (c *commandJudge) confinedAccess(path string) FileAccess {
	if path == "" || path[0] != '/' {
		return Writable
	}
	real, perProcess := fspath.Resolve(path)
	switch {
	case perProcess:
		return Writable
	case !fspath.Inside(c.root, real) && c.isForAgents(real):
		return max(c.fileAccess(real), ReadOnly)
	case !fspath.Inside(c.root, real):
		return c.sandbox.Access(c.root, real, c.writable)
	case c.writable:
		return c.fileAccess(real)
	}
	return max(c.fileAccess(real), ReadOnly)
}
