package gitrepo

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/fspath"
)

// Part is something that git prints, and that can change while the files stay as they are.
// It is named like a file in .git, since people see it in a list of changed files.
type Part string

// The parts.
const (
	// Head is the commit and the branch.
	Head Part = "HEAD"
	// Staged is what differs between the index and that commit.
	Staged Part = "index"
	// Tracked is the names in the index.
	Tracked Part = "index (names)"
	// Refs is all branches and tags but Skein's own.
	Refs Part = "refs"
	// IgnoreRules are those that are in no .gitignore: the repository's own, and the user's.
	IgnoreRules Part = "info/exclude"
)

// Ref is one branch or tag, as a command names it.
func Ref(name string) Part { return Refs + "/" + Part(name) }

// In names the part of the repository in a folder.
func (p Part) In(folder string) string { return filepath.Join(folder, gitDir, string(p)) }

var partName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/)?\.git/(HEAD|index|index \(names\)|refs|refs/.+|info/exclude)$`)
})

// CutPart undoes In. The part is empty for any other name.
func CutPart(name string) (folder string, part Part) {
	if !strings.Contains(name, gitDir+"/") {
		return "", ""
	}
	if found := partName().FindStringSubmatch(name); found != nil {
		return found[1], Part(found[2])
	}
	return "", ""
}

// State gives a text that changes with the part. It is empty if git cannot say, as outside a repository.
func (p Part) State(ctx context.Context, dir string) (state string) {
	top := Top(dir)
	if top == "" {
		return ""
	}
	if p == IgnoreRules {
		own, _ := os.ReadFile(filepath.Join(commonDirOf(top), string(p)))
		users, _ := os.ReadFile(GlobalIgnoreFile(ctx, top))
		return string(own) + string(users)
	}
	repo, err := Open(ctx, top)
	if err != nil {
		return ""
	}
	switch p {
	case Head:
		state, _ = repo.Run(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	case Staged:
		state, _ = repo.Run(ctx, "diff", "--cached", "--raw", "--no-abbrev", "--no-renames", "-z")
	case Tracked:
		state, _ = repo.Run(ctx, "ls-files", "-z")
	default:
		state = strings.Join(p.refs(ctx, repo), "\n")
	}
	return state
}

// refs gives the full name and the commit of each ref in the part, with a space between.
func (p Part) refs(ctx context.Context, repo *Repo) (lines []string) {
	listing, _ := repo.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/tags")
	for line := range strings.Lines(listing) {
		if ref, _, _ := strings.Cut(line, " "); p.holds(ref) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// holds follows git's rules for a short name, by which main does not stand for origin/main.
func (p Part) holds(ref string) bool {
	name, isOne := strings.CutPrefix(string(p), string(Refs)+"/")
	if !isOne {
		return !strings.HasPrefix(ref, "refs/heads/skein/")
	}
	prefix, endsInName := strings.CutSuffix(ref, name)
	isInFull := endsInName && slices.Contains([]string{"", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"}, prefix)
	return isInFull || ref == "refs/remotes/"+name+"/HEAD"
}

// LastWritten gives the file whose time says when the part last changed; "" if there is none.
func (p Part) LastWritten(ctx context.Context, dir string) (newest string) {
	top := Top(dir)
	if top == "" {
		return ""
	}
	own, common := gitDirOf(top), commonDirOf(top)
	var files []string
	switch p {
	case Head:
		files = []string{own + "/HEAD", own + "/logs/HEAD"}
	case Staged, Tracked:
		files = []string{own + "/index"}
	case IgnoreRules:
		files = []string{filepath.Join(common, string(p)), GlobalIgnoreFile(ctx, top)}
	default:
		files = []string{common + "/packed-refs"}
		if repo, err := Open(ctx, top); err == nil {
			for _, line := range p.refs(ctx, repo) {
				name, _, _ := strings.Cut(line, " ")
				files = append(files, filepath.Join(common, name))
			}
		}
	}
	var latest time.Time
	for _, file := range files {
		if info, err := os.Lstat(file); err == nil && ChangeTime(info).After(latest) {
			newest, latest = file, ChangeTime(info)
		}
	}
	return newest
}

// commonDirOf gives the folder that a repository's worktrees share.
func commonDirOf(top string) string {
	own := gitDirOf(top)
	pointer, _ := os.ReadFile(filepath.Join(own, "commondir")) // only a linked worktree has one
	return fspath.Abs(own, strings.TrimSpace(string(pointer)))
}
