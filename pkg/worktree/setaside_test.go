package worktree_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/pkg/worktree"
)

const installed = `mkdir -p node_modules/dep node_modules/.bin; echo dep > node_modules/dep/index.js
	echo "#!$PWD/x" > node_modules/.bin/run; echo lock > node_modules/.state
	printf '.next/\n__pycache__/\n.pytest_cache/\n' >> .git/info/exclude
`

// setAside gives each file that is set aside, with its text.
func (p *project) setAside() []string {
	if p.set.SetAside() == "" {
		return nil
	}
	return strings.Fields(sh(p.t, p.set.SetAside(), "grep -r . * | sort"))
}

func TestWhatACommandLeavesInACacheIsSetAside(t *testing.T) {
	for name, c := range map[string]struct{ setup, work, want string }{
		"a patched copy":      {"echo node_modules/ > .worktreeinclude", "echo x > node_modules/dep/index.js", "node_modules/dep/index.js"},
		"a replaced package":  {"", "cd node_modules; rm dep; mkdir dep; echo x > dep/index.js", "node_modules/dep/index.js"},
		"a patched launcher":  {"", "echo x > node_modules/.bin/run", "node_modules/.bin/run"},
		"a cache in packages": {"", "mkdir node_modules/.cache; echo x > node_modules/.cache/report.md", "node_modules/.cache/report.md"},
		"new packages":        {"rm -r node_modules", "mkdir -p sub/node_modules; echo x > sub/node_modules/f", "sub/node_modules/f"},
		"a named cache":       {"", "mkdir .next; echo x > .next/report.md", ".next/report.md"},
		"a tagged cache":      {"", "mkdir -p out/t; echo tag > out/t/CACHEDIR.TAG; echo x > out/t/report.md", "out/t/report.md"},
		"a cache that ignores itself": {
			"", "mkdir .cache; cd .cache; echo '*' > .gitignore; echo tag > CACHEDIR.TAG; echo x > report.md", ".cache/report.md",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, installed+c.setup)
			equal(t, "kept", p.agent("reader", c.work), nil)
			for _, name := range []string{"applied", "merged", "discarded"} {
				p.agent(name, "echo new > "+name+"; "+c.work)
			}
			outcome := p.apply(worktree.ApplyOptions{}, "applied")
			equal(t, "named", outcome.SetAside, []string{p.home + "/set-aside/wf_1/applied"})
			equal(t, "files offered", len(outcome.Applied[0].Files), 1)
			must(p.review().Discard(t.Context(), []string{"discarded"}))
			p.sh("echo new > merged")
			equal(t, "kept by rm", must(p.set.Remove(t.Context(), nil)), nil)
			equal(t, "set aside", p.setAside(), []string{"applied/" + c.want + ":x", "merged/" + c.want + ":x", "reader/" + c.want + ":x"})
			p.wantNothingLeft()
		})
	}
}

func TestByProductsAndCopiesOfTheCheckoutsPackagesAreNotSetAside(t *testing.T) {
	for _, setup := range []string{"", "echo node_modules/ > .worktreeinclude"} {
		t.Run(setup, func(t *testing.T) {
			p := newProject(t, installed+setup)
			kept := p.agent("1", `mkdir -p __pycache__ .pytest_cache/v/cache out/t; echo x > __pycache__/a.pyc
				echo x | tee .pytest_cache/README.md .pytest_cache/v/cache/nodeids out/t/CACHEDIR.TAG; cp /bin/sh out/t/program
				rm -r node_modules/dep; mkdir node_modules/dep; echo dep > node_modules/dep/index.js`)
			equal(t, "kept", kept, nil)
			equal(t, "set aside", p.set.SetAside(), "")
		})
	}
}

func TestAWorktreeStaysIfItsLeftoversCannotBeSaved(t *testing.T) {
	p := newProject(t, installed)
	tree := p.agent("1", "echo new > new; mkdir .next; echo x > .next/report.md")
	sh(t, p.home, "touch set-aside")
	p.apply(worktree.ApplyOptions{})
	equal(t, "files", p.sh("cat new "+tree.Path+"/.next/report.md"), "new\nx")
	sh(t, p.home, "rm set-aside")
	p.apply(worktree.ApplyOptions{})
	equal(t, "set aside", p.setAside(), []string{"1/.next/report.md:x"})
	p.wantNothingLeft()
}

func TestTheSameInstallInSeveralWorktreesTakesItsSpaceOnce(t *testing.T) {
	p := newProject(t, "")
	for _, name := range []string{"1", "2", "3"} {
		p.agent(name, "mkdir node_modules; echo installed > node_modules/dep.js; echo "+name+" > node_modules/own")
	}
	equal(t, "set aside", p.setAside(), []string{
		"1/node_modules/dep.js:installed", "1/node_modules/own:1", "2/node_modules/dep.js:installed", "2/node_modules/own:2",
		"3/node_modules/dep.js:installed", "3/node_modules/own:3",
	})
	equal(t, "bytes", worktree.SetAsideFolders(p.home)[0].Bytes(), uint64(len("installed\n1\n2\n3\n")))
}
