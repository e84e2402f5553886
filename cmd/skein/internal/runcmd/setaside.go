package runcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/worktree"
)

// removeSetAside deletes the files that were set aside from some runs or sessions, or from all before some time.
// It goes by the folders alone, since they outlast their runs.
func removeSetAside(app *cli.App, ids []string, before time.Time, dryRun bool) error {
	if app.Server() != "" {
		return cli.Usagef("--set-aside deletes files of this machine: run it where the server is, without --server or SKEIN_SERVER")
	}
	home, err := app.Home()
	if err != nil {
		return err
	}
	all := worktree.SetAsideFolders(home)
	for _, id := range ids {
		if !slices.ContainsFunc(all, func(folder worktree.SetAsideFolder) bool { return folder.Owner == id }) {
			return fmt.Errorf("nothing is set aside from %s", id)
		}
	}
	paths := []string{}
	var size uint64
	var failures []error
	for _, folder := range all {
		if !slices.Contains(ids, folder.Owner) && !folder.Updated.Before(before) {
			continue
		}
		bytes := folder.Bytes()
		if !dryRun {
			if err := os.RemoveAll(folder.Path); err != nil {
				failures = append(failures, err)
				continue
			}
		}
		paths, size = append(paths, folder.Path), size+bytes
	}
	field, verb := "removed", "Removed"
	if dryRun {
		field, verb = "wouldRemove", "Would remove"
	}
	return errors.Join(append(failures, app.Print(map[string]any{field: paths, "bytes": size}, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s of files that were set aside.\n", verb, humanize.IBytes(size))
		for _, path := range paths {
			fmt.Fprintf(w, "  %s\n", cli.Line(path))
		}
	}))...)
}
