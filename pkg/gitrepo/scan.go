package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
)

const (
	// A scan reads this much of the files that are new to it. It knows the rest by their stamps.
	readFiles = 1000
	readBytes = 32 << 20
	// maxWalked bounds the files of a folder that git does not list, and maxWatchedInFolder those of an ignored one that was read.
	maxWalked          = 200_000
	maxWatchedInFolder = 5000
	// ClockTick is the most by which the times on files lag behind the clock.
	ClockTick = 20 * time.Millisecond
	// IgnoredBelow follows a folder's path among the watched ones. It stands for the ignored files there, less those of
	// packages. In a folder outside the workspace, it stands for all files.
	IgnoredBelow = "/**"
	// Listed follows the path of a folder whose entries were listed. A listing also shows empty folders, and what git ignores.
	Listed = "/."
	// WasMissing follows a watched path at which there was nothing to read.
	WasMissing = "/?"
)

// packageFolders count as ignored where there is no repository to say so.
var packageFolders = []string{"node_modules", ".venv", "venv", "__pycache__", ".cache"}

// HoldsPackages reports a folder such as node_modules.
func HoldsPackages(folder string) bool { return slices.Contains(packageFolders, filepath.Base(folder)) }

// Scanner finds out which of a workspace's files have changed, in submodules and nested clones
// too, and in a folder with no repository. It changes nothing. It is not safe for concurrent use.
type Scanner struct {
	Workspace string
	// Skip is a folder to leave out, such as Skein's own.
	Skip string

	// submodules are those of each commit that a scan has seen.
	submodules map[string][]string
	// unchecked are the files that git status passes over, for each repository.
	unchecked map[string]uncheckedFiles
}

// uncheckedFiles hold as long as the repository's index keeps its stamp.
type uncheckedFiles struct {
	indexStamp string
	paths      []string
}

// Scan is what a Scanner found.
type Scan struct {
	Fingerprint Fingerprint
	// Changed has absolute paths, in order. A folder stands for a change in it that cannot be named.
	// Staging or committing a file does not change it.
	Changed []string
	// MovedGitDirs belong to the repositories that have another commit, branch or index than before.
	MovedGitDirs []string
	Ignored      Ignored
}

// Scan compares the files with a fingerprint that was taken at a time. With no fingerprint, it goes
// by the times on the files; with no time either, it only takes a fingerprint.
//
// It leaves out the files that git ignores, and workflow scripts and settings, which people edit in order to resume.
// It does cover those among watched, which holds absolute paths that existed at some moment.
func (s *Scanner) Scan(ctx context.Context, before Fingerprint, since time.Time, watched []string) (Scan, error) {
	top := Top(s.Workspace)
	p := &pass{
		Scanner: s, ctx: ctx, base: cmp.Or(top, s.Workspace), before: before, since: since, began: time.Now(),
		now: Fingerprint{}, visited: map[string]bool{}, ignored: map[string]bool{}, changed: map[string]bool{}, folders: map[string]bool{},
		read: map[string]bool{},
	}
	for _, path := range watched {
		p.read[strings.TrimSuffix(path, WasMissing)] = true
	}
	var err error
	if top == "" {
		err = p.walk(s.Workspace)
	} else {
		err = p.repository(top, s.Workspace)
	}
	if err != nil {
		return Scan{}, err
	}
	for _, path := range watched {
		if folder, ok := strings.CutSuffix(path, IgnoredBelow); ok {
			p.watchIgnored(folder)
		} else if missing, ok := strings.CutSuffix(path, WasMissing); ok {
			p.watchMissing(missing)
		} else if !strings.HasSuffix(path, Listed) {
			p.watch(path)
		}
	}
	if slices.ContainsFunc(watched, func(path string) bool { return strings.HasSuffix(path, Listed) }) {
		p.watchEmptyFolders(s.Workspace)
	}
	p.visitTheRest()
	p.findRemovals()
	ignored := p.recordIgnored()
	return Scan{Fingerprint: p.now, Changed: slices.Sorted(maps.Keys(p.changed)), MovedGitDirs: p.movedGitDirs, Ignored: ignored}, ctx.Err()
}

// pass is one scan.
type pass struct {
	*Scanner
	ctx          context.Context
	base         string
	before, now  Fingerprint
	since, began time.Time
	// head is that of the outermost repository, and says which hash its ids are in.
	head string

	// These hold absolute paths. folders are those of the files that were judged by their times.
	visited, ignored, changed, folders, read map[string]bool
	movedGitDirs                             []string
	filesRead, bytesRead                     int64
}

// key is a path as fingerprints have it. One that lies outside stays absolute.
func (p *pass) key(path string) string {
	if relative, ok := fspath.Within(p.base, path); ok {
		return relative
	}
	return path
}

// byTime reports that there is no fingerprint to compare with, only a time.
func (p *pass) byTime() bool { return p.before == nil && !p.since.IsZero() }

// walk scans a folder that git does not list.
func (p *pass) walk(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path == root:
			return err
		case err != nil, path == root:
			return nil
		case len(p.now) > maxWalked:
			return fmt.Errorf("%s has more than %d files, and is not in a git repository", root, maxWalked)
		case !entry.IsDir():
			info, _ := entry.Info()
			p.record(path, info, absent)
			return p.ctx.Err()
		case entry.Name() == gitDir, path == p.Skip:
			return fs.SkipDir
		case HoldsPackages(path):
			p.ignored[path] = true
			return fs.SkipDir
		case fspath.Exists(filepath.Join(path, gitDir)):
			return cmp.Or(p.nestedRepository(path), fs.SkipDir)
		}
		return nil
	})
}

// visit reports whether a path is still to be judged, and marks it as done.
func (p *pass) visit(path string) bool {
	if p.visited[path] || setAside(path) && !p.read[path] || p.skips(path) || files.IsTemp(path) {
		return false
	}
	p.visited[path] = true
	return true
}

func (s *Scanner) skips(path string) bool {
	// A workspace may itself lie in that folder, as a worktree does.
	return fspath.Inside(s.Skip, path) && !fspath.Inside(s.Skip, s.Workspace)
}

// setAside reports files that people edit in order to resume.
func setAside(path string) bool {
	return strings.Contains(path, "/.qwen/workflows/") || strings.Contains(path, "/.claude/workflows/") ||
		strings.HasSuffix(path, "/.qwen/settings.json")
}

// record puts a file in the new fingerprint, and judges it. info is nil if it is missing.
// otherwise is its earlier id in case the old fingerprint has none; if that is empty too, its time decides.
func (p *pass) record(path string, info fs.FileInfo, otherwise string) {
	if !p.visit(path) {
		return
	}
	if info != nil && setAside(path) {
		otherwise = "" // the scans before it was read have left it out
	}
	key := p.key(path)
	was := cmp.Or(p.before[key], otherwise)
	id, same := p.identify(path, info, was)
	p.now[key] = id
	if p.before == nil || was == "" {
		p.judgeByTime(path, info)
	} else if !same {
		p.changed[path] = true
	}
}

// compare judges a file that the new fingerprint needs no entry for.
func (p *pass) compare(path, otherwise string) {
	if !p.visit(path) {
		return
	}
	info, _ := os.Lstat(path)
	if _, same := p.identify(path, info, cmp.Or(p.before[p.key(path)], otherwise)); !same {
		p.changed[path] = true
	}
}

// identify gives a file's id, and says whether its content is that of an earlier id.
func (p *pass) identify(path string, info fs.FileInfo, earlier string) (id string, same bool) {
	if info == nil {
		return absent, earlier == absent
	}
	earlierContent, earlierStamp, _ := strings.Cut(earlier, ",")
	stamp := stampOf(info)
	// Two files can have one stamp, and swap places with their folders. Some file systems number their files anew,
	// so the number counts only where the content can settle it.
	numbered := stamp + "." + strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 36)
	if earlierStamp == stamp || earlierStamp == numbered {
		return earlier, true
	}
	knownContent := len(earlierContent) >= idDigits || info.IsDir()
	affordable := p.filesRead < readFiles && p.bytesRead+info.Size() <= readBytes
	if !knownContent && !affordable {
		return "," + stamp, false
	}
	p.filesRead, p.bytesRead = p.filesRead+1, p.bytesRead+min(info.Size(), maxHashedBytes)
	content := contentID(path, info, p.head)
	if ChangeTime(info).After(p.began.Add(-ClockTick)) {
		numbered = "" // another write within this tick would leave the stamp as it is
	}
	if p.before.fromFirstRelease() && content == earlierContent+executable {
		earlierContent = content
	}
	return content + "," + numbered, content == earlierContent
}

func (p *pass) judgeByTime(path string, info fs.FileInfo) {
	if p.since.IsZero() {
		return
	}
	if info != nil && !ChangeTime(info).Before(p.since) {
		p.changed[path] = true
	}
	if !p.byTime() {
		return
	}
	for dir := filepath.Dir(path); fspath.Inside(p.Workspace, dir) && !p.folders[dir]; dir = filepath.Dir(dir) {
		p.folders[dir] = true
	}
	if info == nil && p.isNew(os.Lstat(filepath.Dir(path))) {
		p.changed[path] = true
	}
}

func (p *pass) isNew(info fs.FileInfo, err error) bool {
	return err == nil && !ChangeTime(info).Before(p.since)
}

// visitTheRest judges what only the old fingerprint has: files that are gone or committed now, and repositories that are gone.
func (p *pass) visitTheRest() {
	for key := range p.before {
		if strings.HasSuffix(key, ignoredMark) {
			continue
		}
		path := fspath.Abs(p.base, key)
		if filepath.Base(key) != gitDir {
			p.compare(path, "")
		} else if p.now[key] == "" {
			p.changed[filepath.Dir(path)] = true
		}
	}
}

// findRemovals names the folders that have changed although nothing in them is new. Times cannot say what they lost.
func (p *pass) findRemovals() {
	named := map[string]bool{}
	for path := range p.changed {
		named[filepath.Dir(path)] = true
	}
	for dir := range p.folders {
		if named[dir] || !p.isNew(os.Lstat(dir)) {
			continue
		}
		entries, _ := os.ReadDir(dir) // if it is gone too, it is named
		if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != gitDir && p.isNew(entry.Info()) }) {
			p.changed[dir] = true
		}
	}
}
