package gitrepo_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1"} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const initialize = "git init -q; git config user.name Test; git config user.email test@example.com; "

func newRepository(t *testing.T) string {
	t.Parallel()
	dir := filepath.Join(fspath.Real(t.TempDir()), "project")
	sh(t, "/", "mkdir -p "+dir+"/sub; cd "+dir+"; "+initialize+"echo a > a; echo b > sub/b; echo '*.log' > .gitignore; git add .; git commit -qm first")
	return dir
}

func TestChanged(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"nothing":           {"echo x > a; touch new", "touch a sub/b x.log; mkdir -p .qwen/workflows; touch .qwen/workflows/w.js", ""},
		"edits":             {"echo x > a", "echo y > a; rm sub/b; touch 'n w'; ln -s a link", "a,link,n w,sub/b"},
		"a revert":          {"echo x > a; touch new", "git checkout -q a; rm new", "a,new"},
		"committing it":     {"echo x > a; touch new", "git add .; git commit -qm x", ""},
		"undoing a commit":  {"echo x > a; git commit -qam x", "git reset -q --soft HEAD~", ""},
		"a commit":          {"", "git mv a c; git commit -qm x", "a,c"},
		"before any commit": {"rm -rf .git; " + initialize, "git add .; git commit -qm x; echo y > a", "a"},
		"many files":        {"for i in $(seq 400); do echo $i > f$i; done", "echo > f77", "f77"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newRepository(t)
			sh(t, dir, c.before)
			const inventory = "find .git -type f -exec cksum {} + | sort"
			untouched := sh(t, dir, inventory)
			fingerprint, err := gitrepo.Fingerprint(t.Context(), dir)
			if err != nil || sh(t, dir, inventory) != untouched {
				t.Fatalf("the repository was changed, or %v", err)
			}
			sh(t, dir, c.after)
			if got, err := gitrepo.Changed(t.Context(), dir, fingerprint); err != nil || strings.Join(got, ",") != c.want {
				t.Errorf("changed = %q, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestAFingerprintCoversOnlyTheWorkspace(t *testing.T) {
	dir := newRepository(t)
	fingerprint, _ := gitrepo.Fingerprint(t.Context(), dir+"/sub")
	sh(t, dir, "echo x > a; echo x > sub/b; git commit -qam x")
	if got, err := gitrepo.Changed(t.Context(), dir+"/sub", fingerprint); !slices.Equal(got, []string{"b"}) {
		t.Errorf("changed = %q, %v", got, err)
	}
	if fingerprint, err := gitrepo.Fingerprint(t.Context(), t.TempDir()); fingerprint != nil || err != nil {
		t.Errorf("outside a repository: %q, %v", fingerprint, err)
	}
}

func TestARepositoryCannotRunCodeThroughOurCalls(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, `
		printf '* filter=one\nb filter=two\n' > .gitattributes; git add .; git commit -qm attributes
		printf '#!/bin/sh\necho "$0" >> %s/../ran\n' "$PWD" > .git/trap; chmod +x .git/trap; mkdir -p .git/hooks
		for hook in post-checkout post-index-change reference-transaction; do cp .git/trap .git/hooks/$hook; done
		for key in core.fsmonitor filter.one.clean filter.one.smudge; do git config $key "$PWD/.git/trap"; done
		git config filter.one.required true
		git config -f .git/extra filter.two.smudge "$PWD/.git/trap"; git config 'includeIf.onbranch:skein/*.path' "$PWD/.git/extra"
		touch -t 200101010000 a`)
	fingerprint, err := gitrepo.Fingerprint(t.Context(), dir)
	_, changedErr := gitrepo.Changed(t.Context(), dir, fingerprint)
	preview, previewErr := gitrepo.PreviewCommand(t.Context(), dir, []string{"diff"}, false)
	if err := errors.Join(err, changedErr, previewErr); err != nil || preview.Program == "" {
		t.Errorf("preview = %+v, %v", preview, err)
	}
	if ran, err := os.ReadFile(dir + "/../ran"); err == nil {
		t.Errorf("these ran: %s", ran)
	}
	if sh(t, dir, "git status > /dev/null; ls ../ran") == "" {
		t.Error("plain git did not spring the trap")
	}
}
