package report

import (
	"github.com/skein/skein/pkg/plaintext"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// Diff is what `skein diff --json` prints.
type Diff struct {
	Changes  []Change `json:"changes"`
	SetAside string   `json:"setAside,omitempty"`
}

// Change is the work in one worktree, as --json prints it.
type Change struct {
	Name     string       `json:"name"`
	Label    string       `json:"label"`
	Call     uint32       `json:"call,omitempty"`
	State    string       `json:"state"`
	Worktree *Worktree    `json:"worktree,omitempty"`
	Replaces []string     `json:"replaces,omitempty"`
	Files    []FileChange `json:"files"`
}

// FileChange is one file of a Change.
type FileChange struct {
	Path         string `json:"path"`
	Status       string `json:"status"`
	OldPath      string `json:"oldPath,omitempty"`
	OldMode      string `json:"oldMode,omitempty"`
	NewMode      string `json:"newMode,omitempty"`
	Additions    int32  `json:"additions"`
	Deletions    int32  `json:"deletions"`
	Binary       bool   `json:"binary,omitempty"`
	Ignored      bool   `json:"ignored,omitempty"`
	Patch        string `json:"patch,omitempty"`
	PatchOmitted bool   `json:"patchOmitted,omitempty"`
}

// IsOpen reports whether a change can still be applied or discarded.
func IsOpen(change *changesv1.Change) bool {
	state := change.GetState()
	return state != changesv1.ChangeState_CHANGE_STATE_APPLIED && state != changesv1.ChangeState_CHANGE_STATE_DISCARDED
}

// NewChanges never gives nil.
func NewChanges(changes []*changesv1.Change) []Change {
	all := []Change{}
	for _, change := range changes {
		c := Change{
			Name: change.Name, Label: change.Label, Call: change.Call, State: plaintext.EnumWord(change.State),
			Replaces: change.Replaces, Files: []FileChange{},
		}
		if IsOpen(change) {
			c.Worktree = &Worktree{Path: change.Path, Branch: change.Branch}
		}
		for _, f := range change.Files {
			c.Files = append(c.Files, FileChange{
				Path: f.Path, Status: plaintext.EnumWord(f.Status), OldPath: f.OldPath, OldMode: f.OldMode, NewMode: f.NewMode,
				Additions: f.Additions, Deletions: f.Deletions, Binary: f.Binary, Ignored: f.Ignored,
				Patch: f.Patch, PatchOmitted: f.PatchOmitted,
			})
		}
		all = append(all, c)
	}
	return all
}

// Application is what `skein apply --json` prints.
type Application struct {
	Applied    []Change    `json:"applied"`
	Skipped    []Change    `json:"skipped"`
	Conflicts  []Conflict  `json:"conflicts"`
	Test       *TestResult `json:"test,omitempty"`
	Commit     string      `json:"commit,omitempty"`
	SetAside   []string    `json:"setAside,omitempty"`
	Resolution string      `json:"resolution,omitempty"`
}

// Conflict names a file, and those who changed it.
type Conflict struct {
	Path     string   `json:"path"`
	Calls    []string `json:"calls"`
	Checkout bool     `json:"checkout"`
}

// TestResult is what came of --test.
type TestResult struct {
	ExitCode int32  `json:"exitCode"`
	Output   string `json:"output"`
}

// NewApplication converts an outcome.
func NewApplication(outcome *changesv1.ApplyOutcome) Application {
	a := Application{
		Applied: NewChanges(outcome.GetApplied()), Skipped: NewChanges(outcome.GetSkipped()), Conflicts: []Conflict{},
		Commit: outcome.GetCommit(), SetAside: outcome.GetSetAside(), Resolution: outcome.GetResolution().GetName(),
	}
	for _, conflict := range outcome.GetConflicts() {
		a.Conflicts = append(a.Conflicts, Conflict{Path: conflict.Path, Calls: conflict.Labels, Checkout: conflict.Checkout})
	}
	if test := outcome.GetTest(); test != nil {
		a.Test = &TestResult{ExitCode: test.ExitCode, Output: test.Output}
	}
	return a
}
