package gitrepo_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// newRepository also makes the test parallel.
func newRepository(t *testing.T) string {
	t.Parallel()
	return initRepository(t)
}

func initRepository(t *testing.T) string {
	dir := filepath.Join(fspath.Real(t.TempDir()), "project")
	sh(t, "/", "mkdir -p "+dir+"/sub; cd "+dir+"; "+initialize+
		"echo a > a; echo b > sub/b; echo '*.log' > .gitignore; git add .; git commit -qm first")
	return dir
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
	scanner := &gitrepo.Scanner{Workspace: dir}
	first, err := scanner.Scan(t.Context(), nil, time.Now(), nil)
	_, changedErr := scanner.Scan(t.Context(), first.Fingerprint, time.Now(), nil)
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
