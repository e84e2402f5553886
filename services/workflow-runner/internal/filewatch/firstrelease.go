package filewatch

import (
	"context"
	"slices"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// The first release recorded no spans, and took a fingerprint only when an attempt ended, without the ignored files.
// The first resume of such a run takes its spans from the transcripts, and goes by the times on the files for the rest.

// RecoverSpans adds a writer's spans to the history. One that was cut off has no length, so what it changed is in doubt.
func RecoverSpans(history *resume.History, record int64, transcript []*agentv1.Message) {
	started := map[string]int64{}
	for _, m := range transcript {
		at, id := m.GetTime().AsTime().UnixNano(), m.GetToolCallId()
		opensExec := m.GetRole() == agentv1.Role_ROLE_USER // whose result has no id
		if opensExec || m.GetRole() == agentv1.Role_ROLE_TOOL_START && m.GetWrites() {
			started[id] = at
		}
		if start, ok := started[id]; ok && m.GetRole() == agentv1.Role_ROLE_TOOL {
			delete(started, id)
			// Real positions are positive.
			span := &journalv1.WriteSpan{Position: -at, Record: record, Start: start - int64(gitrepo.ClockTick), End: at}
			history.Apply(&journalv1.Entry{Kind: &journalv1.Entry_WriteSpan{WriteSpan: span}})
		}
	}
}

// missedByFirstRelease gives what its fingerprint cannot show: others' edits while it ran, and ignored files that were removed since.
func (p *Project) missedByFirstRelease(ctx context.Context, spans []*journalv1.WriteSpan, history *resume.History) ([]string, error) {
	began, ended := time.Unix(0, history.FirstStart()), time.Unix(0, history.LastEnd())
	sinceStart, err := p.scanner.Scan(ctx, nil, began, nil)
	if err != nil {
		return nil, err
	}
	own := newWrites(spans, began)
	missed := slices.DeleteFunc(sinceStart.Changed, func(path string) bool {
		at, _ := own.changeTime(path)
		return at.After(ended) || own.account(path)
	})
	sinceEnd, err := p.scanner.Scan(ctx, nil, ended, nil)
	return append(missed, slices.DeleteFunc(sinceEnd.Changed, func(path string) bool { return !IsFolder(path) })...), err
}
