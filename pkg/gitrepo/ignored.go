package gitrepo

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

const (
	// ignoredMark ends a fingerprint's key for something that git ignores. No file's key ends that way.
	ignoredMark = "/"
	// A scan takes the stamps of this many ignored paths. Of the rest it knows only that they exist.
	maxStampedIgnored = 1000
	unstamped         = ","
	// output is the id of an ignored file that Skein's output went to, as with `skein run > run.log`. It never counts as changed.
	output = "output"
)

// Ignored is what a scan learns of the paths that git ignores, without looking into the folders among them. All are absolute.
type Ignored struct {
	Paths []string
	// Gone were there at the last scan, and New were not.
	Gone, New []string
	// Replaced are older than the last scan, yet not what it saw, as in another checkout.
	Replaced []string
}

// recordIgnored puts the ignored paths in the new fingerprint, and compares them with the old.
func (p *pass) recordIgnored() (found Ignored) {
	isOutput := outputFiles()
	for i, path := range slices.DeleteFunc(slices.Sorted(maps.Keys(p.ignored)), p.isOwn) {
		key := p.key(path) + ignoredMark
		var info fs.FileInfo
		if i < maxStampedIgnored {
			info, _ = os.Lstat(path)
		}
		if p.before[key] == output || isOutput(info) {
			p.now[key] = output
			continue
		}
		found.Paths, p.now[key] = append(found.Paths, path), unstamped
		if p.before != nil && p.before[key] == "" && p.isNew(os.Lstat(path)) {
			found.New = append(found.New, path)
		}
		if info == nil {
			continue
		}
		p.now[key] = unstamped + stampOf(info)
		differs := p.before != nil && p.before[key] != unstamped && p.before[key] != p.now[key]
		if differs && ChangeTime(info).Before(p.since.Add(-ClockTick)) {
			found.Replaced = append(found.Replaced, path)
		}
	}
	for key, id := range p.before {
		if name, ok := strings.CutSuffix(key, ignoredMark); ok && p.now[key] == "" && id != output {
			if path := fspath.Abs(p.base, name); !fspath.Exists(path) {
				found.Gone = append(found.Gone, path)
			}
		}
	}
	return found
}

// outputFiles gives a test for the files that this process prints to.
func outputFiles() func(fs.FileInfo) bool {
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	return func(info fs.FileInfo) bool { return os.SameFile(info, stdout) || os.SameFile(info, stderr) }
}

// isOwn reports an ignored path that belongs to Skein, git or the desktop, and is no input of a project's programs.
func (s *Scanner) isOwn(path string) bool {
	name := filepath.Base(path)
	isSkeins := strings.HasPrefix(name, ".skein-") || strings.HasSuffix(name, ".skein") || s.skips(path)
	isSettings := setAside(path) || setAside(path+"/") || strings.HasSuffix(path, "/.claude/settings.local.json")
	return isSkeins || isSettings || name == gitDir || name == ".DS_Store"
}

// NeverCounts reports a path whose changes are no reason to doubt a result, such as a workflow's script or Skein's own output.
func (s *Scanner) NeverCounts(path string) bool {
	info, _ := os.Lstat(path)
	return s.isOwn(path) || outputFiles()(info)
}
