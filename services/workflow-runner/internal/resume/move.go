package resume

import (
	"cmp"
	"path/filepath"

	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// MovePath gives a path's twin in the new workspace. One that lay outside the old workspace stays as it is.
func MovePath(move *journalv1.Move, path string) (moved string, inside bool) {
	relative, inside := fspath.Within(move.GetFrom(), filepath.Clean(path))
	if !inside || !filepath.IsLocal(relative) {
		return path, false
	}
	return filepath.Join(move.GetTo(), relative), true
}

func movePaths(move *journalv1.Move, paths []string) {
	for i, path := range paths {
		paths[i], _ = MovePath(move, path)
	}
}

// MoveEntry wraps a move.
func MoveEntry(move *journalv1.Move) *journalv1.Entry {
	return &journalv1.Entry{Kind: &journalv1.Entry_Move{Move: move}}
}

// FirstWorkspace is where a run began that has moved since; empty if it never has.
func (h *History) FirstWorkspace() string { return h.firstWorkspace }

// applyMove makes all that the history knows speak of the new workspace. The rule for changed files does the rest.
func (h *History) applyMove(move *journalv1.Move) {
	h.firstWorkspace = cmp.Or(h.firstWorkspace, move.GetFrom())
	for _, id := range move.GetLostRecords() {
		if record := h.records[id]; record != nil {
			record.State, record.ValueJson, record.Refusals = Retired, "", nil
		}
	}
	for _, record := range h.records {
		for _, refusal := range record.GetRefusals() {
			moveAction(move, refusal.GetAction())
		}
	}
	for _, input := range h.inputs {
		input.File, _ = MovePath(move, input.GetFile())
	}
	h.Files.applyMove(move)
}

func moveAction(move *journalv1.Move, action *agentv1.Action) {
	if action != nil {
		action.Root, _ = MovePath(move, action.GetRoot())
		action.Directory, _ = MovePath(move, action.GetDirectory())
		movePaths(move, action.GetPaths())
	}
}

// applyMove counts the writes that no scan has seen as changes by others. Only the times on the old
// files could show what they did, and a new checkout that lacks them looks just as if they had done nothing.
func (f *Files) applyMove(move *journalv1.Move) {
	movePaths(move, f.Read)
	for _, span := range f.Spans {
		put(&f.changedBy, span.GetRecord(), true)
		if isCommand := len(span.GetPaths()) == 0; isCommand {
			put(&f.outside, ".", true)
			span.Written, span.Removed = nil, nil
		}
		movePaths(move, span.GetPaths())
		for _, path := range span.GetPaths() {
			relative, _ := fspath.Within(move.GetTo(), path)
			put(&f.outside, cmp.Or(relative, path), true)
		}
	}
}
