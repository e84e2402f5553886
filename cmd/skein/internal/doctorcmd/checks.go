package doctorcmd

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/gitrepo"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session"
	runner "github.com/skein/skein/services/workflow-runner"
)

// examine gives each check as it ends. The model's come last, as they are the slow ones.
// It sets found to what the project's files say.
func examine(ctx context.Context, app *cli.App, modelID string, found *[]finding) iter.Seq[check] {
	return func(yield func(check) bool) {
		snapshot, settings := checkSettings(ctx, app, modelID)
		var err error
		*found, err = surveyProject(ctx, app)
		if !yield(settings) || !yield(checkProject(snapshot, *found, err)) {
			return
		}
		if !yield(checkGit(ctx, snapshot.GetWorkspace())) || !yield(checkStore(ctx, app)) {
			return
		}
		if setAside, relevant := checkSetAside(app); relevant && !yield(setAside) {
			return
		}
		if temporal, relevant := checkTemporal(ctx); relevant && !yield(temporal) {
			return
		}
		if snapshot != nil && !yield(checkSandbox(snapshot)) {
			return
		}
		if executors, relevant := checkExecutors(snapshot); relevant && !yield(executors) {
			return
		}
		client, endpoint := checkEndpoint(ctx, snapshot)
		if yield(endpoint) {
			yield(checkToolCall(ctx, client))
		}
	}
}

func checkSettings(ctx context.Context, app *cli.App, modelID string) (*configv1.Snapshot, check) {
	const name = "settings"
	snapshot, err := app.Settings(ctx, modelID)
	switch {
	case err != nil:
		return nil, check{name, failed, status.Convert(err).Message(), "Correct that, then run skein doctor again."}
	case len(snapshot.Warnings) > 0:
		return snapshot, check{name, warned, strings.Join(snapshot.Warnings, "\n"), "skein config shows what is in force."}
	}
	return snapshot, check{Name: name, Status: passed, Detail: "read for " + snapshot.Workspace}
}

func checkGit(ctx context.Context, workspace string) check {
	const name, uses = "git", "Worktree isolation needs "
	output, err := exec.CommandContext(ctx, gitrepo.Program(), "version").Output()
	if err != nil {
		return check{name, warned, err.Error(), uses + "git: install it."}
	}
	version := strings.TrimSpace(string(output))
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && (major < 2 || major == 2 && minor < 38) {
		return check{name, warned, version, "Applying agents' changes needs git 2.38 or later: upgrade it."}
	}
	if workspace == "" {
		return check{Name: name, Status: passed, Detail: version}
	}
	if gitrepo.Top(workspace) == "" {
		return check{name, warned, version + "; this folder is not in a repository", uses + "one: run git init."}
	}
	if _, err := (&gitrepo.Scanner{Workspace: workspace}).Scan(ctx, nil, time.Time{}, nil); err != nil {
		return check{name, failed, err.Error(), "Make git status work in this folder."}
	}
	return check{Name: name, Status: passed, Detail: version + "; in the repository " + gitrepo.Top(workspace)}
}

func checkStore(ctx context.Context, app *cli.App) check {
	const name = "store"
	databaseURL := os.Getenv("SKEIN_DATABASE_URL")
	home, err := app.Home()
	var damage []error
	if err == nil {
		damage, err = probeStore(ctx, home, databaseURL)
	}
	switch {
	case len(damage) > 0:
		const named = 20
		detail := errors.Join(damage[:min(len(damage), named)]...).Error()
		const fix = "Restore the store from a backup, or delete what is named; skein rm removes a run. The rest is sound."
		return check{name, failed, detail, fix}
	case err != nil && databaseURL != "":
		return check{name, failed, err.Error(), "Check SKEIN_DATABASE_URL, and that its role may create tables."}
	case err != nil:
		const fix = "Check the folder's permissions and free space, or set SKEIN_HOME to another. Move a damaged skein.db aside."
		return check{name, failed, err.Error(), fix}
	case databaseURL != "":
		return check{Name: name, Status: passed, Detail: "PostgreSQL is writable"}
	}
	return check{Name: name, Status: passed, Detail: "SQLite in " + home + " is sound and writable"}
}

// probeStore reads all of the store, and makes sure that it can be written to.
func probeStore(ctx context.Context, home, databaseURL string) (damage []error, err error) {
	// A run would wait without end for a process that has locked the store. Doctor names it instead.
	const patience = 5 * time.Second
	opening, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	store, err := db.Open(opening, home, databaseURL)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	err = store.Tx(opening, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(opening, "CREATE TABLE doctor_probe (n INTEGER); DROP TABLE doctor_probe")
		return err
	})
	if err == nil {
		err = store.CheckIntegrity(ctx)
	}
	if err != nil {
		return nil, err
	}
	if damage, err = runner.CheckStore(ctx, store); err != nil {
		return nil, err
	}
	inSessions, err := session.CheckStore(ctx, store)
	return append(damage, inSessions...), err
}
