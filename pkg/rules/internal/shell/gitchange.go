package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// repositoryWriters are the git subcommands that change the .git folder, unless they only list.
const repositoryWriters = "add am bisect branch checkout cherry-pick commit config gc init merge mv notes pull push fetch rebase " +
	"remote reset restore revert rm stash switch tag update-index update-ref worktree"

// GitChange is what a git command that is not read-only acts on.
type GitChange struct {
	// Dir is where it runs, after any -C.
	Dir string
	// Places holds the paths given to --git-dir and --work-tree.
	Places []string
	// WritesRepository is set if it is known to change the .git folder, and Stashes if it changes the stash.
	WritesRepository, Stashes bool
	// Pushes is set if it sends commits to another repository.
	Pushes bool
}

// GitChange describes the step, if it is such a command.
func (s *Step) GitChange() (change GitChange, ok bool) {
	if len(s.Words) == 0 || filepath.Base(s.Words[0]) != "git" {
		return change, false
	}
	options, rest := gitOptions(s.Words[1:])
	if len(rest) == 0 || onlyLooks(rest[0], rest[1:]) || rest[0] == "stash" && len(rest) > 1 && OneOf(rest[1], "list show") {
		return change, false
	}
	change = GitChange{Dir: s.dir, WritesRepository: OneOf(rest[0], repositoryWriters), Stashes: rest[0] == "stash"}
	change.Pushes = OneOf(rest[0], "push send-pack") || rest[0] == "subtree" && slices.Contains(rest, "push")
	for i := 0; i < len(options); i++ {
		name, value, attached := strings.Cut(options[i], "=")
		if !attached && OneOf(name, "-C -c --git-dir --work-tree") && i+1 < len(options) {
			i++
			value = options[i]
		}
		if name == "-C" {
			change.Dir = from(change.Dir, value+"/.")[0]
		} else if OneOf(name, "--git-dir --work-tree") {
			change.Places = append(change.Places, from(change.Dir, value)...)
		}
	}
	return change, true
}

// noteGitVariable records where an assignment such as GIT_DIR=x points git.
func (a *analyzer) noteGitVariable(name, value, dir string) {
	if OneOf(name, "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR") {
		a.GitPlaces = append(a.GitPlaces, from(dir, value)...)
	}
}

func (a *analyzer) noteGitAssignment(v *syntax.Assign, at folders) {
	if v.Name == nil || v.Value == nil || !strings.HasPrefix(v.Name.Value, "GIT_") {
		return
	}
	for _, dir := range at {
		for _, value := range a.expand(v.Value, dir) {
			a.noteGitVariable(v.Name.Value, value, dir)
		}
	}
}
