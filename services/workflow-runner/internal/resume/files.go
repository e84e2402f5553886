package resume

import (
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cmdline"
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
	// Unscanned are the records that wrote under the first release, until a scan has accounted for them.
	Unscanned map[int64]bool
	// Environment has the digests of the programs and variables that commands named.
	Environment map[string][]byte

	// outside are the files that others changed, and that no attempt has dealt with yet.
	outside map[string]bool
	// changedBy has the records whose writes changed files of the project.
	changedBy map[int64]bool
}

func (f *Files) apply(entry *journalv1.Entry) {
	switch kind := entry.GetKind().(type) {
	case *journalv1.Entry_Tree:
		if fingerprint := kind.Tree.GetFingerprint(); len(fingerprint) > 0 {
			f.Fingerprints = [][]byte{fingerprint}
		}
	case *journalv1.Entry_EnvironmentItem:
		put(&f.Environment, kind.EnvironmentItem.GetName(), kind.EnvironmentItem.GetDigest())
	case *journalv1.Entry_PathRead:
		f.Read = append(f.Read, kind.PathRead)
	case *journalv1.Entry_WriteSpan:
		span := kind.WriteSpan
		put(&f.Spans, span.GetPosition(), span)
		put(&f.AttemptSpans, span.GetPosition(), span)
		if isCommand := len(span.GetPaths()) == 0; isCommand && f.FirstCommand == 0 {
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
	for _, span := range f.Spans {
		// The span of an edit that failed is empty.
		if isEdit := len(span.GetPaths()) > 0; isEdit && span.GetEnd() > span.GetStart() {
			put(&f.changedBy, span.GetRecord(), true)
		}
	}
	if scan.GetWhole() {
		f.Fingerprints = nil
	}
	f.Fingerprints, f.Scanned = append(f.Fingerprints, scan.GetFingerprint()), scan.GetTime()
	f.Spans, f.Unscanned = nil, nil
}

// beginAttempt follows the scan that a resume makes.
func (f *Files) beginAttempt() {
	f.Swept, f.AttemptSpans = f.Scanned, nil
}

func (f *Files) wroteUnscanned(record *journalv1.Record) {
	f.Fingerprints = nil
	put(&f.Unscanned, record.GetId(), true)
	put(&f.changedBy, record.GetId(), true)
	if f.FirstCommand == 0 { // the write may have been one
		f.FirstCommand = record.GetStartTime().AsTime().UnixNano()
	}
}

// Outside gives the files that others changed, and that no attempt has dealt with yet.
func (f *Files) Outside() Changes {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.outside)), func(file string) bool {
		for folder := path.Dir(file); folder != path.Dir(folder); folder = path.Dir(folder) {
			if f.outside[folder] {
				return true
			}
		}
		return false
	})
}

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

// Affect reports whether a command may have read one of the changed files.
func (c Changes) Affect(command string) bool {
	if len(c) == 0 {
		return false
	}
	inputs := cmdline.InputsOf(command)
	return inputs.AnyFile || slices.ContainsFunc(inputs.Files, c.Touch) || c.NamedIn(command) != ""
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
