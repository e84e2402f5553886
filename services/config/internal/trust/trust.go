// Package trust records which folders may loosen the user's settings.
package trust

import (
	"path/filepath"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// Records map a folder, with symbolic links resolved, to the user's answer.
type Records map[string]bool

func path(stateDir string) string { return filepath.Join(stateDir, "trust.json") }

// Load reads the records from Skein's state folder.
func Load(stateDir string) (Records, error) {
	records := Records{}
	return records, jsonc.LoadInto(path(stateDir), &records)
}

// Set records an answer.
func Set(stateDir, dir string, trusted bool) error {
	return files.Locked(stateDir, func() error {
		records, err := Load(stateDir)
		if err != nil {
			return err
		}
		records[dir] = trusted
		return jsonc.Save(path(stateDir), records)
	})
}

// Decide gives the answer for a folder, and the folder that it was recorded for. An answer reaches down only
// within one git repository, so trusting a folder of clones trusts none of them, and never from the home folder.
func (r Records) Decide(dir, home string) (trusted bool, decidedBy string) {
	if trusted, ok := r[dir]; ok {
		return trusted, dir
	}
	for ; dir != home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if answer, ok := r[dir]; ok && decidedBy == "" {
			trusted, decidedBy = answer, dir
		}
		if fspath.Exists(filepath.Join(dir, ".git")) {
			return trusted, decidedBy
		}
	}
	return false, ""
}
