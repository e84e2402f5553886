package rules

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// FileAccess is what a confined command can do with a file. Values are ordered from the most lenient.
type FileAccess int

const (
	Writable FileAccess = iota
	ReadOnly
	Hidden
)

// FileRules is the rules about files, as a sandbox enforces them.
type FileRules struct {
	// Access takes a real path and touches no file. It hides what a read would ask about or be denied, and
	// makes read-only what an edit would. Whether the path is in the project is for the sandbox to judge.
	Access func(path string) FileAccess
	// LeadsToScript is true for a folder above a protected script, whether or not either exists.
	LeadsToScript func(path string) bool
	// Expressions says what Access does, or why that cannot be done. Given an outpost, a folder to which the
	// project's folders can be moved, it says only what must hold there so that no such move lifts a rule.
	Expressions func(outpost string) (Expressions, error)
	// Root is the project or worktree.
	Root string
	// Key is the same for rules that give the same answers.
	Key string
	// Named holds the places that deny and ask rules on reading start from.
	Named []string
	// Readable holds places outside the project that are there for agents to read.
	Readable []string
}

// FileRules gives the present rules for an agent that works in root. Protected paths hold in yolo too.
func (p *Policy) FileRules(root string) FileRules {
	j := p.judge(root)
	j.mode = ModeAutoEdit
	f := FileRules{Access: j.fileAccess, LeadsToScript: j.leadsToScript, Expressions: j.expressions, Root: j.root, Readable: j.readable}
	var key strings.Builder
	fmt.Fprintln(&key, j.member, j.scripts.Key())
	for i, list := range [][]*rule{j.allow, j.ask, j.deny} {
		for _, r := range list {
			if isFileTool(r.tool) || r.tool == "*" {
				fmt.Fprintln(&key, i, r.text)
			}
		}
	}
	for _, r := range slices.Concat(j.ask, j.deny) {
		if r.covers(ToolRead) && r.path.floating == "" {
			f.Named = append(f.Named, r.path.places...)
		}
	}
	f.Key = key.String()
	return f
}

// OpenFileRules is FileRules for a program that asks before it edits, and not before it reads. They hide
// what a deny or ask rule names and the .env files that would ask, and protect only what may never be edited.
func (p *Policy) OpenFileRules(root string) FileRules {
	j, f := p.judge(root), p.FileRules(root)
	verdict := func(tool string, how access, at file) Verdict {
		return j.restricted(func(r *rule) bool { return j.restricts(r, tool, how, at) }).Verdict
	}
	f.Expressions = func(string) (Expressions, error) { return j.openExpressions() }
	f.Key, f.Access = fmt.Sprintln("open", j.mode == ModeYolo)+f.Key, func(path string) FileAccess {
		at := file{path, path}
		isSecret := isEnvFile(filepath.Base(path)) && j.protection(ToolRead, reading, at).Verdict != Allow
		switch {
		case isSecret, verdict(ToolRead, reading, at) != Allow:
			return Hidden
		case verdict(commandWrites, editing, at) == Deny:
			return ReadOnly
		}
		return Writable
	}
	return f
}

// HomeWideReadRule gives a deny or ask rule that picks files from the home folder or one above it,
// as Read(~/**/*.pem) does, or "". A sandbox that shows the whole machine cannot find them all.
func (p *Policy) HomeWideReadRule() string {
	t := p.terms()
	for _, r := range slices.Concat(t.deny, t.ask) {
		if !r.covers(ToolRead) || r.bare() {
			continue
		}
		from := r.path.narrow
		picksFiles := from.glob != "**"
		if picksFiles && !fspath.Inside(t.workspace, from.base) && fspath.Inside(from.base, fspath.Real(t.home)) {
			return r.text
		}
	}
	return ""
}

// Restrictions gives the deny and ask rules that are about a tool, by its canonical name.
func (p *Policy) Restrictions(tool string) (texts []string) {
	t := p.terms()
	for _, r := range slices.Concat(t.deny, t.ask) {
		if r.covers(tool) {
			texts = append(texts, r.text)
		}
	}
	return texts
}

func (j *judge) fileAccess(path string) FileAccess {
	f := file{path, path}
	switch {
	case j.fileRules(ToolRead, reading, f).Verdict != Allow, j.protection(ToolRead, reading, f).Verdict != Allow:
		return Hidden
	case j.fileRules(commandWrites, editing, f).Verdict != Allow, j.protection(commandWrites, editing, f).Verdict != Allow:
		return ReadOnly
	}
	return Writable
}

// HasSandboxHosts reports whether the settings give confined commands any host to reach.
func (p *Policy) HasSandboxHosts() bool { return len(p.terms().sandboxHosts) > 0 }

// ForProxy gives the policy for a confined command's connections: that of web_fetch, with the
// sandbox's hosts as its only allow rules.
func (p *Policy) ForProxy() *Policy {
	t := p.terms()
	t.mode, t.allow, t.settingsAllow = ModeDefault, t.sandboxHosts, t.sandboxHosts
	return &Policy{state: &state{now: t}}
}

// MayRequest says why a request is not allowed without asking. For a tunnel only the host and port are
// known, so a deny or ask rule on any of that host's paths forbids it.
func (p *Policy) MayRequest(target *url.URL, tunnel bool) error {
	j := p.judge("")
	d := j.restricted(func(r *rule) bool {
		return r.covers(ToolFetch) && (r.matchesURL(target) || tunnel && r.matchesHost(target.Hostname()))
	})
	if d.Verdict != Allow {
		return errors.New(d.Reason)
	}
	if j.fetch(target.String()).Verdict != Allow {
		return fmt.Errorf("%s is not in skein.sandboxHosts", strings.TrimSuffix(target.Host, ":443"))
	}
	return nil
}

// matchesHost ignores the port and the path that a WebFetch rule may have.
func (r *rule) matchesHost(host string) bool {
	pattern, host := r.host(), canonicalHost(host)
	if _, err := netip.ParseAddr(pattern); err != nil {
		pattern, _, _ = strings.Cut(pattern, ":")
	}
	ip, literal := literalAddress(host)
	return wildcard(pattern, host) || literal && r.namesAddress(ip) || !literal && wildcard("*."+pattern, host)
}

// ReachesHostLoopback reports whether the sandbox's hosts include this machine.
func (p *Policy) ReachesHostLoopback() bool {
	return slices.ContainsFunc(p.terms().sandboxHosts, func(r *rule) bool { return r.matchesHost("localhost") })
}
