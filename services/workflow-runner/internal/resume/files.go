package resume

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// Files is what a run knows of the project's files. A run that never wrote knows nothing, and needs not: its readers are rechecked.
type Files struct {
	// Fingerprints, applied in order, describe the files as they were at the time Scanned.
	Fingerprints [][]byte
	Scanned      int64
	// Spans are the run's writes that the last scan does not account for, by their positions.
	Spans map[int64]*journalv1.WriteSpan
	// AttemptSpans are all the writes of the last attempt. Swept is when the resume that began it looked at the ignored files.
	AttemptSpans map[int64]*journalv1.WriteSpan
	Swept        int64
	// FirstCommand is when the run first began a write other than an edit; 0 if it never has.
	FirstCommand int64
	// Read are the paths that tools were given to read.
	Read []string
	// Unknown says that the first release wrote and then was killed, so that others' changes cannot be told from its own.
	Unknown bool

	// outside are the files that others changed, and that no attempt has dealt with yet.
	outside map[string]bool
	// changedBy has the records whose writes changed files of the project.
	changedBy map[int64]bool
}

func (f *Files) apply(entry *journalv1.Entry) {
	switch kind := entry.GetKind().(type) {
	case *journalv1.Entry_Tree:
		if fingerprint := kind.Tree.GetFingerprint(); len(fingerprint) > 0 {
			f.Fingerprints, f.Unknown = [][]byte{fingerprint}, false
		}
	case *journalv1.Entry_PathRead:
		f.Read = append(f.Read, kind.PathRead)
	case *journalv1.Entry_WriteSpan:
		span := kind.WriteSpan
		put(&f.Spans, span.GetPosition(), span)
		put(&f.AttemptSpans, span.GetPosition(), span)
		if isEdit := len(span.GetPaths()) > 0; isEdit {
			put(&f.changedBy, span.GetRecord(), true)
		} else if f.FirstCommand == 0 {
			f.FirstCommand = span.GetStart()
		}
	case *journalv1.Entry_FileScan:
		f.applyScan(kind.FileScan)
	}
}

func (f *Files) applyScan(scan *journalv1.FileScan) {
	for _, path := range scan.GetOutside() {
		put(&f.outside, path, true)
	}
	for _, record := range scan.GetWriters() {
		put(&f.changedBy, record, true)
	}
	if scan.GetPartial() {
		return
	}
	if scan.GetWhole() {
		f.Fingerprints = nil
	}
	f.Fingerprints, f.Scanned, f.Spans, f.Unknown = append(f.Fingerprints, scan.GetFingerprint()), scan.GetTime(), nil, false
}

// beginAttempt follows the scan that a resume makes.
func (f *Files) beginAttempt() {
	f.Swept, f.AttemptSpans = f.Scanned, nil
}

func (f *Files) wroteUnscanned(record int64) {
	f.Fingerprints, f.Unknown = nil, true
	put(&f.changedBy, record, true)
}

// Outside gives the files that others changed, and that no attempt has dealt with yet.
func (f *Files) Outside() Changes { return slices.Sorted(maps.Keys(f.outside)) }

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// Changes are changed files, relative to the workspace unless they lie outside it. A folder stands for anything in it.
type Changes []string

// Touch reports whether a change lies at, in or around a path that is spelled as the changes are.
func (c Changes) Touch(path string) bool {
	holds := func(dir, file string) bool { return dir == "." || file == dir || strings.HasPrefix(file, dir+"/") }
	return slices.ContainsFunc(c, func(changed string) bool { return holds(changed, path) || holds(path, changed) })
}

// NamedIn gives a changed file that a text, such as a command, mentions; "" for none.
func (c Changes) NamedIn(text string) string {
	isNamePart := func(b byte) bool {
		return b == '_' || b == '-' || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
	}
	for _, changed := range c {
		if changed == "." {
			return changed
		}
		for from := 0; ; {
			i := strings.Index(text[from:], changed)
			if i < 0 {
				break
			}
			start, end := from+i, from+i+len(changed)
			if (start == 0 || !isNamePart(text[start-1])) && (end == len(text) || !isNamePart(text[end])) {
				return changed
			}
			from = start + 1
		}
	}
	return ""
}

// String names the first few, as the cause of a call's running again.
func (c Changes) String() string { return plaintext.List(c, 3) + " changed" }
