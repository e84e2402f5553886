package doctorcmd

import (
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree"
)

// checkSetAside measures the files that were saved from removed worktrees, which nothing deletes unasked.
func checkSetAside(app *cli.App) (result check, relevant bool) {
	home, err := app.Home()
	if err != nil {
		return check{}, false // the store's check has said so
	}
	folders := worktree.SetAsideFolders(home)
	if len(folders) == 0 {
		return check{}, false
	}
	var size uint64
	for _, folder := range folders {
		size += folder.Bytes()
	}
	count, parent := plaintext.Count(len(folders), "folder"), filepath.Dir(folders[0].Path)
	result = check{
		Name: "set-aside", Status: passed,
		Detail: fmt.Sprintf("%s that agents left in worktrees, in %s under %s", humanize.IBytes(size), count, parent),
		Fix:    "To free it: skein rm --set-aside ID, or skein rm --set-aside --older-than 7d --all.",
	}
	if size > humanize.GiByte {
		result.Status = warned
	}
	return result, true
}
