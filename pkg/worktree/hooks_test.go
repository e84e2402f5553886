package worktree_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/worktree"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// script is a command that writes a program.
func script(path, body string) string {
	return fmt.Sprintf("mkdir -p $(dirname %s); cat > %[1]s <<'END'\n#!/bin/sh\n%s\nEND\nchmod +x %[1]s\n", path, body)
}

func trustedCommit() worktree.ApplyOptions {
	run := func(ctx context.Context, _, dir string, argv []string) (*changesv1.TestResult, error) {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput() // the exit code tells
		return &changesv1.TestResult{ExitCode: int32(cmd.ProcessState.ExitCode()), Output: string(out)}, nil
	}
	return worktree.ApplyOptions{Commit: true, Message: "Migrate", Trusted: true, RunHook: run}
}

func TestACommitRunsTheCheckoutsHooks(t *testing.T) {
	for _, branch := range []string{"main", "feature"} {
		t.Run(branch, func(t *testing.T) {
			// The hooks are in an ignored folder, as husky's are.
			p := newProject(t, "git config core.hooksPath out/hooks; "+setLine("15", "users")+
				script("out/hooks/pre-commit", `for f in $(git diff --cached --name-only); do
					sed -i.log s/ugly/neat/ $f; git add $f; done`)+
				script("out/hooks/prepare-commit-msg", `echo "On $(git branch --show-current), from a $2" >> "$1"`)+
				script("out/hooks/commit-msg", `printf '\n\nChecked: yes\n' >> "$1"`)+
				script("out/hooks/post-commit", `git log -1 --format=%B | head -1 > post.log; exit 1`))
			p.agent("1", setLine("2", "ugly")+script("out/hooks/pre-commit", "exit 1"))
			options := trustedCommit()
			options.Branch = branch
			options.Test = func(_ context.Context, root string) (*changesv1.TestResult, error) {
				equal(t, "tested", sh(t, root, "grep '[a-z]' a"), "neat\nusers")
				return &changesv1.TestResult{}, nil
			}
			p.apply(options)
			equal(t, "message", p.sh("git log -1 --format=%B"), "Migrate\nOn "+branch+", from a message\n\nChecked: yes")
			equal(t, "committed, and not", p.sh("(git show; git diff) | grep '^+[a-z]'; git status -sb"),
				"+neat\n+users\n## "+branch+"\n M a")
			equal(t, "after the commit", p.sh("cat post.log"), "Migrate")
			equal(t, "worktrees", p.sh("git worktree list | wc -l"), "1")
		})
	}
}

func TestAHookThatStopsACommitChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		hook, body string
		untrusted  bool
		want       string
	}{
		"pre-commit":     {"pre-commit", "echo broken > a; echo no secrets; exit 3", false, "pre-commit exited with code 3\nno secrets"},
		"commit-msg":     {"commit-msg", `grep TICKET "$1"`, false, "commit-msg exited with code 1"},
		"empty message":  {"commit-msg", `: > "$1"`, false, "message empty"},
		"edits conflict": {"pre-commit", setLine("15", "hooks") + "git add a", false, "edits to a conflict"},
		"untrusted":      {"pre-commit", `touch "$0.ran"`, true, "(pre-commit), which run only in a trusted folder"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, setLine("15", "users")+script(".git/hooks/"+c.hook, c.body))
			p.agent("1", "echo new > new")
			const state = inventory + "; git for-each-ref; git worktree list; ls .git/hooks"
			before, options := p.sh(state), trustedCommit()
			options.Branch, options.Trusted = "feature", !c.untrusted
			_, err := p.review().Apply(t.Context(), nil, options)
			if !errors.Is(err, worktree.ErrHooks) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			equal(t, "the checkout", p.sh(state), before)
			options.NoVerify = true
			p.apply(options)
			equal(t, "without hooks", p.sh("git show --format=%s --name-only"), "Migrate\n\nnew")
			p.wantNothingLeft("feature")
		})
	}
}

func TestACommitIsRefusedIfTheBranchMovesWhileHooksRun(t *testing.T) {
	p := newProject(t, script(".git/hooks/pre-commit", `cd "${0%/.git/*}"; git commit -q --no-verify --allow-empty -m meanwhile`))
	p.agent("1", "echo new > new")
	if _, err := p.review().Apply(t.Context(), nil, trustedCommit()); err == nil || !strings.Contains(err.Error(), "the branch moved") {
		t.Errorf("got %v", err)
	}
	equal(t, "the checkout", p.sh("git log --format=%s; git status -s"), "meanwhile\nfirst")
}

func TestTheRepositorysOwnSigningProgramRunsOnlyWithTrust(t *testing.T) {
	p := newProject(t, `git config commit.gpgSign true; git config gpg.program "$PWD/.git/sign"; `+script(".git/sign",
		`cat > /dev/null; echo signed >> "$0.log"; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature`))
	p.agent("1", "echo new > new")
	_, err := p.review().Apply(t.Context(), nil, worktree.ApplyOptions{Commit: true})
	if err == nil || !strings.Contains(err.Error(), "only in a trusted folder") {
		t.Errorf("got %v", err)
	}
	equal(t, "status", p.sh("git status -s"), "")
	options := trustedCommit()
	options.Test = func(context.Context, string) (*changesv1.TestResult, error) { return &changesv1.TestResult{}, nil }
	p.apply(options)
	equal(t, "signed once", p.sh("git cat-file commit HEAD | grep gpgsig; cat .git/sign.log"), "gpgsig signature\nsigned")
}
