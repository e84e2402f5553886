package rules

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules/internal/shell"
)

// MaxCommandBytes is the longest command that is parsed. Linux passes no longer argument to a shell.
const MaxCommandBytes = shell.MaxBytes

// previewTime bounds finding out what a git command would print.
const previewTime = 10 * time.Second

// commandWrites stands in for a tool when a command changes a file.
const commandWrites = "a command's writes"

// commandJudge decides one command line.
type commandJudge struct {
	*judge
	line, dir string
	script    *shell.Script
	writes    bool
	// writable says whether the sandbox would let it change the project.
	writable bool
	// skipsPreview leaves out asking git.
	skipsPreview bool
	// exact is set when nothing is left to approve: in yolo, or when an allow rule is this very line.
	exact bool
	// anyCommand is set in yolo, and by a bare allow rule.
	anyCommand bool

	// binding holds in every mode, and no allow rule lifts it. liftable is the rest.
	binding, liftable Decision
	// exceedsSandbox means that confining the command would not settle what it asks about.
	exceedsSandbox bool
}

func (j *judge) newCommandJudge(line, dir string) *commandJudge {
	c := &commandJudge{judge: j, line: strings.TrimSpace(line), dir: dir, script: shell.Analyze(line, dir, j.home)}
	c.writes = !c.script.ReadOnly()
	c.exact = j.allowed(func(r *rule) bool { return r.tool == ToolShell && r.isLine(c.line) })
	c.anyCommand = j.allowed(func(r *rule) bool { return r.covers(ToolShell) && r.bare() })
	return c
}

// command decides a command that is to run outside the sandbox.
func (j *judge) command(line, dir string) (d Decision, writes bool) {
	c := j.newCommandJudge(line, dir)
	c.examine()
	return c.outside(), c.writes
}

// outside is the decision on running the command unconfined.
func (c *commandJudge) outside() Decision { return c.binding.and(c.liftable) }

func (c *commandJudge) examine() {
	j, script, dir, writes := c.judge, c.script, c.dir, c.writes
	c.bind(j.restricted(func(r *rule) bool { return r.covers(ToolShell) && r.matchesCommand(c.line) }))
	if script.Opaque {
		aboutCommandsOrPaths := func(r *rule) bool { return r.covers(ToolShell) || isFileTool(r.tool) && !r.bare() }
		c.doubt("part of the command cannot be read in advance", aboutCommandsOrPaths)
		if !c.anyCommand {
			c.need(ask("", "part of the command cannot be read in advance"))
		}
	}
	// Any word that is a file's name may get that file read.
	if c.hasRules(reading) {
		for _, path := range script.Mentions {
			// The word in `make build` does not mean the folder of that name.
			if info, err := os.Stat(path); err == nil && (!info.IsDir() || filepath.Dir(path) != dir) {
				f := locate(path)
				c.bind(j.restricted(func(r *rule) bool { return !r.bare() && j.restricts(r, ToolRead, reading, f) }))
			}
		}
	}
	for _, step := range script.Steps {
		if c.binding.Verdict != Deny {
			c.step(step, dir)
		}
		// Prompts name the project by its path, and models then cd there before they build or commit.
		if writes && len(step.Words) > 0 && step.Words[0] == "cd" {
			for _, path := range step.Reads {
				c.bind(c.isolation(locate(path)))
			}
		}
	}
	// Loops and assignments pass only around a command that needs a rule itself.
	if writes && !script.Has(shell.Other) && !c.anyCommand {
		c.need(ask("", "it is not a plain read-only command"))
	}
	if c.liftable.Verdict == Ask && c.liftable.AllowRule == "" {
		c.liftable.AllowRule = "Bash(" + exactPrefix + c.line + ")"
	}
}

func (c *commandJudge) bind(d Decision) {
	c.binding = c.binding.and(d)
	c.exceedsSandbox = c.exceedsSandbox || d.Verdict != Allow
}

func (c *commandJudge) need(d Decision) {
	if !c.exact {
		c.liftable = c.liftable.and(d)
	}
}

// doubt asks, in every mode, when the command cannot be shown to keep clear of a deny or ask rule.
// The sandbox settles a doubt about files, since it enforces those rules itself.
func (c *commandJudge) doubt(why string, concerns func(*rule) bool) {
	for _, r := range slices.Concat(c.deny, c.ask) {
		if concerns(r) {
			c.binding = c.binding.and(ask("", "%s, so the rule %s may apply; spell the command out", why, r.text))
			c.exceedsSandbox = c.exceedsSandbox || !isFileTool(r.tool)
		}
	}
}

func toolFor(how access) string {
	if how == editing {
		return commandWrites
	}
	return ToolRead
}

func (c *commandJudge) hasRules(how access) bool {
	return c.restricted(func(r *rule) bool { return r.guards(toolFor(how), how) }).Verdict != Allow
}

func (c *commandJudge) step(step *shell.Step, dir string) {
	for _, form := range step.Forms() {
		c.bind(c.restricted(func(r *rule) bool { return r.covers(ToolShell) && r.matchesCommand(form) }))
		if known, _, unresolved := strings.Cut(form, shell.Unknown); unresolved {
			mayMatch := func(r *rule) bool { return r.tool == ToolShell && r.mayStartWith(known) }
			c.doubt("a word of the command is only known when it runs", mayMatch)
		}
	}

	// A step that another one starts, as in `sudo x`, is covered by the approval of that one.
	ruled := step.Inner || c.allowed(func(r *rule) bool { return r.covers(ToolShell) && r.grantsStep(step) })
	if !ruled && step.Kind == shell.Other {
		c.need(ask(suggestCommand(step, dir), "`%s` is not a read-only command", plaintext.ClipBytes(step.Source, 80)))
	}
	c.paths(reading, step.Reads, ruled)
	c.paths(editing, step.Writes, true)
	// A rule for a program says nothing about the files that its input and output are joined to.
	c.paths(reading, step.Inputs, c.anyCommand || step.Inner)
	c.paths(editing, step.Outputs, c.anyCommand || step.Inner)

	c.keepOutOfCheckout(step)
	for _, tree := range step.Trees {
		c.tree(tree)
	}
	if c.skipsPreview {
		return
	}
	for _, git := range step.Git {
		c.git(git, ruled)
	}
}

// paths judges files as the file tools would. If ruled, only protected ones need a rule of their own.
func (c *commandJudge) paths(how access, paths []string, ruled bool) {
	tool := toolFor(how)
	for _, path := range paths {
		real, perProcess := fspath.Resolve(path)
		if path == shell.Unknown || perProcess {
			c.doubt("a file's name is only known when the command runs", func(r *rule) bool { return r.guards(tool, how) })
			if !ruled {
				c.need(ask("", "a file's name is only known when the command runs"))
			}
			continue
		}
		f := file{filepath.Clean(path), real}
		c.bind(c.fileRules(tool, how, f))
		if ruled {
			c.need(c.protection(tool, how, f))
		} else {
			c.need(c.fileDefault(tool, how, f))
		}
	}
}

// tree judges the files that a recursive command would reach.
func (c *commandJudge) tree(tree shell.Tree) {
	how := reading
	if tree.Changes {
		how = editing
	}
	protects := !c.exact && !tree.Changes
	if !protects && !c.hasRules(how) {
		return
	}
	tool := toolFor(how)
	complete := tree.Walk(func(path string, isLink bool) bool {
		if isLink {
			c.paths(how, []string{path}, false)
			return true
		}
		f := file{path, path}
		c.bind(c.reached(f, c.fileRules(tool, how, f)))
		if protects {
			c.need(c.reached(f, c.protection(tool, how, f)))
		}
		if name := filepath.Base(path); c.envFiles != nil && isEnvFile(name) {
			c.envFiles[name] = true
		}
		return c.binding.Verdict != Deny || c.envFiles != nil
	})
	if !complete {
		c.unknownReach(how, "the command reaches more files than can be checked", protects)
	}
}

func (c *commandJudge) reached(f file, d Decision) Decision {
	if d.Verdict != Allow {
		d.Reason = "the command would reach " + c.shown(f.real) + ": " + d.Reason + "; narrow it, or search with grep_search"
	}
	return d
}

func (c *commandJudge) unknownReach(how access, why string, protects bool) {
	c.doubt(why, func(r *rule) bool { return r.guards(toolFor(how), how) })
	if protects {
		c.need(ask("", "%s", why))
	}
}

// git judges what a read-only git command would print, and what its repository would have it run.
func (c *commandJudge) git(git shell.Git, ruled bool) {
	prints := git.Args != nil || git.Unpredictable
	if (c.exact || ruled && !prints) && (!prints || !c.hasRules(reading)) || !fspath.Exists(git.Dir) {
		return
	}
	preview, err := previewGit(git)
	if preview.Program != "" && !ruled {
		c.need(ask("", "this repository can have git run a program of its choosing (%s)", preview.Program))
	}
	if prints && (err != nil || git.Unpredictable || preview.Program != "") {
		c.unknownReach(reading, "the files that git would print cannot be told", !ruled)
	}
	for _, path := range preview.Printed {
		f := file{path, path}
		c.bind(c.reached(f, c.fileRules(ToolRead, reading, f)))
		c.exceedsSandbox = c.exceedsSandbox || c.fileDefault(ToolRead, reading, f).Verdict != Allow
		if ruled {
			c.need(c.reached(f, c.protection(ToolRead, reading, f)))
		} else {
			c.need(c.reached(f, c.fileDefault(ToolRead, reading, f)))
		}
	}
}

func previewGit(git shell.Git) (gitrepo.Preview, error) {
	ctx, cancel := context.WithTimeout(context.Background(), previewTime)
	defer cancel()
	return gitrepo.PreviewCommand(ctx, git.Dir, git.Args, git.BlobsOnly)
}

// isLine reports whether the rule spells out this whole command line.
func (r *rule) isLine(line string) bool {
	spec, marked := strings.CutPrefix(r.spec, exactPrefix)
	return strings.TrimSpace(spec) == line && !r.bare() && (marked || !strings.Contains(spec, "*"))
}

// matchesCommand treats the spec as a glob or, without a `*`, as a prefix of whole words.
func (r *rule) matchesCommand(text string) bool {
	switch {
	case r.bare():
		return true
	case strings.HasPrefix(r.spec, exactPrefix):
		return r.isLine(text)
	case !strings.Contains(r.spec, "*"):
		return wildcard(r.spec+" *", text+" ")
	}
	return wildcard(r.spec, text) || strings.HasSuffix(r.spec, " *") && wildcard(r.spec, text+" ")
}

// mayStartWith reports whether some command that starts with prefix could match.
func (r *rule) mayStartWith(prefix string) bool {
	fixed, _, open := strings.Cut(strings.TrimPrefix(r.spec, exactPrefix), "*")
	return strings.HasPrefix(fixed, prefix) || open && strings.HasPrefix(prefix, fixed)
}

// grantsStep sees through harmless wrappers, so that Bash(go test *) covers `timeout 120 go test`.
func (r *rule) grantsStep(step *shell.Step) bool {
	unwrapped := step.Unwrapped()
	// ./scripts/* must not match ./scripts/../../bin/sh.
	program := step.Words[min(wrapperWords(step, unwrapped), len(step.Words)):]
	if len(program) > 0 && strings.Contains(program[0], "..") && !strings.Contains(r.spec, "..") {
		return r.bare()
	}
	return r.matchesCommand(step.Source) || r.matchesCommand(unwrapped)
}

// wrapperWords counts the words that Unwrapped left out.
func wrapperWords(step *shell.Step, unwrapped string) int {
	return strings.Count(step.Source[:len(step.Source)-len(unwrapped)], " ")
}
