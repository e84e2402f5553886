// Package checkout gives a run a clean copy of a fetched ref. It is a repository of its own, so
// it inherits neither the project's trust nor its git configuration, and the project is left as it is.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// transportVariables are how the user reaches a remote. Other git calls drop them.
var transportVariables = []string{"GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"}

// Folder is where one run's checkout is, or would be.
type Folder string

// Of gives the folder of a run. home is Skein's state folder.
func Of(home, runID string) Folder {
	return Folder(filepath.Join(fspath.Real(home), "checkouts", runID))
}

// Exists reports whether the checkout does. One that exists is complete.
func (f Folder) Exists() bool { return fspath.Exists(string(f)) }

// Make checks out want's commit, or without one what its ref now points to, and replaces whatever was in the folder.
func (f Folder) Make(ctx context.Context, workspace string, want *runnerv1.Checkout) (*runnerv1.Checkout, error) {
	workspace = fspath.Real(workspace)
	top := gitrepo.Top(workspace)
	if top == "" {
		return nil, gitrepo.ErrNotRepository
	}
	partial := string(f) + ".partial"
	defer os.RemoveAll(partial)
	if err := errors.Join(f.Remove(), os.RemoveAll(partial), os.MkdirAll(partial, 0o700)); err != nil {
		return nil, err
	}
	commit, err := clone(ctx, top, partial, want)
	if err != nil {
		return nil, err
	}
	// The ref may have a link where the project has a folder, and the link may lead anywhere.
	below := strings.TrimPrefix(workspace, top)
	inside := filepath.Join(partial, below)
	if info, err := os.Stat(inside); err != nil || !info.IsDir() || fspath.Real(inside) != inside {
		return nil, fmt.Errorf("it has no folder %s", strings.TrimPrefix(below, "/"))
	}
	return &runnerv1.Checkout{Ref: want.GetRef(), Commit: commit, Path: filepath.Join(string(f), below)}, os.Rename(partial, string(f))
}

// clone takes from the remote only the objects that the project lacks.
func clone(ctx context.Context, top, into string, want *runnerv1.Checkout) (commit string, err error) {
	project, err := gitrepo.Open(ctx, top, transport()...)
	if err != nil {
		return "", err
	}
	remote, _ := project.Line(ctx, "remote", "get-url", "origin") // a project with no origin is its own
	remote = cmp.Or(remote, top)
	defer func() {
		if err != nil {
			err = errors.New(withoutCredentials(err.Error()))
		}
	}()
	_, err = project.Run(ctx, "clone", "--quiet", "--no-checkout", "--no-local", "--origin=origin", "--template=",
		"--reference-if-able", top, "--dissociate", "--", remote, into)
	if err != nil {
		return "", err
	}
	repo, err := gitrepo.Open(ctx, into, transport()...)
	if err != nil {
		return "", err
	}
	revision := cmp.Or(want.GetCommit(), want.GetRef())
	if _, err := repo.Run(ctx, "fetch", "--quiet", "--no-recurse-submodules", "origin", revision); err != nil {
		return "", err
	}
	if commit, err = repo.Line(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return "", err
	}
	// The agents get neither the URL nor a place to push to.
	if _, err := repo.Run(ctx, "config", "--remove-section", "remote.origin"); err != nil {
		return "", err
	}
	_, err = repo.Run(ctx, "checkout", "--quiet", "--detach", commit)
	return commit, err
}

// withoutCredentials drops what stands before the host of each URL in a message. A token may be the
// password or the user's name, and git repeats it in URLs of its own making, as when it asks for a password.
func withoutCredentials(message string) string {
	return regexp.MustCompile(`://\S*@`).ReplaceAllString(message, "://")
}

func transport() []string {
	env := []string{"GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_TERMINAL_PROMPT=0"}
	for _, name := range transportVariables {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Remove deletes the checkout with all that is in it.
func (f Folder) Remove() error {
	// Moved first, so that a removal which is cut off leaves nothing that passes for a checkout.
	doomed := string(f) + ".removed"
	if err := errors.Join(os.RemoveAll(doomed), os.Rename(string(f), doomed)); err != nil && f.Exists() {
		return err
	}
	return os.RemoveAll(doomed)
}

// RemoveIfUntouched deletes a checkout that Make could give again, and reports whether it is gone.
func (f Folder) RemoveIfUntouched(ctx context.Context, commit string) (gone bool) {
	if !f.Exists() {
		return true
	}
	repo, err := gitrepo.Open(ctx, string(f))
	if err != nil {
		return false
	}
	edits, editsErr := repo.Run(ctx, "status", "--porcelain", "--ignored", "--untracked-files=normal")
	commits, commitsErr := repo.Run(ctx, "rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags", commit)
	return editsErr == nil && commitsErr == nil && edits+commits == "" && f.Remove() == nil
}
