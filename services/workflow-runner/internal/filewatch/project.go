package filewatch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// Project is the workspace's files as a run last knew them. It is not safe for concurrent use.
type Project struct {
	scanner gitrepo.Scanner
	// known is nil before the first scan, which a run makes before its first write.
	known   gitrepo.Fingerprint
	scanned time.Time
	// ignored is what the last scan found. ranCommand says that the run has made a write which may have read any file.
	ignored    gitrepo.Ignored
	ranCommand bool
}

// NewProject is for a run that knows nothing of the files yet. home is Skein's own folder.
func NewProject(workspace, home string) *Project {
	return &Project{scanner: gitrepo.Scanner{Workspace: workspace, Skip: fspath.Real(home)}}
}

// Resume takes up what earlier attempts knew, and finds out what has happened since. The scan is nil if they never wrote.
//
// If it cannot tell what changed, it gives the reason, and a scan in which everything has.
func (p *Project) Resume(ctx context.Context, history *resume.History) (*journalv1.FileScan, error) {
	files := &history.Files
	p.ranCommand = files.FirstCommand != 0
	if len(files.Fingerprints) == 0 && len(files.Spans) == 0 && len(files.Unscanned) == 0 {
		return nil, nil
	}
	resumed := time.Now()
	for _, span := range files.AttemptSpans {
		settleEnd(p.scanner.Skip, span, resumed)
	}
	spans := slices.Collect(maps.Values(files.Spans))
	err := p.restore(history)
	if err == nil {
		var found *journalv1.FileScan
		if found, err = p.scanAndSweep(ctx, spans, history); err == nil {
			return found, nil
		}
	}
	p.known, p.scanned = nil, time.Time{}
	everything := &journalv1.FileScan{Outside: []string{"."}, Partial: true}
	for _, span := range spans {
		everything.Writers = append(everything.Writers, span.GetRecord())
	}
	return everything, err
}

// scanAndSweep is a resume's scan, which also looks into the ignored files.
func (p *Project) scanAndSweep(ctx context.Context, spans []*journalv1.WriteSpan, history *resume.History) (*journalv1.FileScan, error) {
	lastScanned := p.scanned
	found, err := p.scan(ctx, spans, history.Files.Read)
	if err != nil {
		return nil, err
	}
	found.Outside = append(found.Outside, p.ignoredByOthers(p.ignored.Replaced, newWrites(spans, lastScanned), history.Files.Read)...)
	gitrepo.AwaitFileClock(p.scanned) // the next sweep starts from that time, so this one must see all that is dated earlier
	look := lookOf(history)
	found.Outside = append(found.Outside, p.names(p.sweep(ctx, look.roots(p.ignored.Paths), look.own))...)
	if files := &history.Files; len(files.Unscanned) > 0 && len(files.Fingerprints) > 0 {
		missed, err := p.missedByFirstRelease(ctx, spans, history)
		if err != nil {
			return nil, err
		}
		found.Outside = append(found.Outside, p.names(missed)...)
	}
	return found, ctx.Err()
}

// ignoredByOthers names those of some changed, ignored paths that the run may have read and did not change itself.
func (p *Project) ignoredByOthers(paths []string, own *writes, read []string) (outside []string) {
	if len(paths) == 0 {
		return nil
	}
	r := reachOf(read, p.ranCommand)
	for _, path := range paths {
		if r.covers(path) && !own.account(path) {
			outside = append(outside, p.name(path))
		}
	}
	return outside
}

// listedByOthers names the ignored paths that others have added to a listed folder, or taken from it.
func (p *Project) listedByOthers(ignored gitrepo.Ignored, own *writes, read []string) (outside []string) {
	paths := slices.Concat(ignored.New, ignored.Gone)
	if len(paths) == 0 {
		return nil
	}
	r := reachOf(read, false)
	return p.names(slices.DeleteFunc(paths, func(path string) bool { return !r.lists(path) || own.account(path) }))
}

func (p *Project) restore(history *resume.History) error {
	files := &history.Files
	if len(files.Fingerprints) == 0 && len(files.Unscanned) > 0 {
		p.scanned = time.Unix(0, history.FirstStart()) // the first release was killed, so there are only the times on the files
		return nil
	}
	if len(files.Fingerprints) == 0 {
		return errors.New("the files could not be scanned during the run")
	}
	p.known = gitrepo.Fingerprint{}
	if files.Scanned != 0 {
		p.scanned = time.Unix(0, files.Scanned)
	}
	for _, encoded := range files.Fingerprints {
		if err := p.known.Apply(encoded); err != nil {
			return err
		}
	}
	return nil
}

// scan says who made the changes since the last one, given the run's writes in that time.
func (p *Project) scan(ctx context.Context, spans []*journalv1.WriteSpan, watched []string) (*journalv1.FileScan, error) {
	began := time.Now()
	scan, err := p.scanner.Scan(ctx, p.known, p.scanned, slices.DeleteFunc(slices.Clone(watched), isAnyFile))
	if err != nil {
		return nil, err
	}
	found := &journalv1.FileScan{Time: began.UnixNano(), Fingerprint: scan.Fingerprint.Encode(p.known), Whole: p.known == nil}
	writes := newWrites(spans, p.scanned)
	for _, path := range scan.Changed {
		if !writes.account(path) {
			found.Outside = append(found.Outside, p.name(path))
		}
	}
	// A commit changes no file, but it does change what git prints.
	for _, dir := range scan.MovedGitDirs {
		writes.account(dir)
	}
	found.Writers = writes.commandsThatChanged()
	for path, record := range undone(spans, p.scanned) {
		if !p.scanner.NeverCounts(path) && !liesInAny(scan.Ignored.Paths, path) {
			found.Outside, found.Writers = append(found.Outside, p.name(path)), append(found.Writers, record)
		}
	}
	p.ranCommand = p.ranCommand || slices.ContainsFunc(spans, isCommand)
	found.Outside = append(found.Outside, p.ignoredByOthers(scan.Ignored.Gone, newWrites(spans, p.scanned), watched)...)
	found.Outside = append(found.Outside, p.listedByOthers(scan.Ignored, newWrites(spans, p.scanned), watched)...)
	p.known, p.scanned, p.ignored = scan.Fingerprint, began, scan.Ignored
	return found, nil
}

// LinksTo names those of the paths read that lead through a symbolic link to one of the changes.
func (p *Project) LinksTo(changes resume.Changes, read []string) (names []string) {
	if len(changes) == 0 {
		return nil
	}
	for _, path := range reachOf(read, false).named {
		path = strings.TrimSuffix(path, gitrepo.WasMissing)
		target, links := fspath.Trace(path)
		leadsThere := len(links) > 0 && slices.ContainsFunc(p.names(append(links, target)), changes.Touch)
		if leadsThere && !changes.Touch(p.name(path)) {
			names = append(names, p.name(path))
		}
	}
	return names
}

func (p *Project) names(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, p.name(path))
	}
	return names
}

func (p *Project) name(path string) string { return plaintext.Valid(Name(p.scanner.Workspace, path)) }

// ChangedSince names the files in a folder that anyone has changed since a time, ignored ones too. If it cannot tell, all have.
func ChangedSince(ctx context.Context, folder, home string, since time.Time) resume.Changes {
	p := NewProject(folder, home)
	scan, err := p.scanner.Scan(ctx, nil, since, nil)
	if err != nil {
		return resume.Changes{"."}
	}
	roots := map[string]int64{}
	for _, root := range scan.Ignored.Paths {
		roots[root] = since.UnixNano()
	}
	return p.names(append(scan.Changed, p.sweep(ctx, roots, ownTimes{})...))
}

// Name spells an absolute path as resume.Changes does.
func Name(workspace, path string) string {
	if relative, ok := fspath.Within(workspace, path); ok {
		return relative
	}
	return path
}
