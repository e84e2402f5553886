package journal

import (
	"context"
	"database/sql"
	"fmt"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Export hands all of a run's entries to visit, by stream and position, and never holds them all.
func (s *Store) Export(ctx context.Context, runID string, visit func(*journalv1.ExportPart) error) error {
	// An import counts the rows anew, so a loss would pass unnoticed from then on.
	if err := s.Checker.CheckComplete(ctx, runID); err != nil {
		return err
	}
	var streams []int64
	err := s.db.Each(ctx, func(rows *sql.Rows) error {
		streams = append(streams, 0)
		return rows.Scan(&streams[len(streams)-1])
	}, "SELECT DISTINCT stream FROM run_journal WHERE run_id = $1 ORDER BY stream", runID)
	if err != nil {
		return fmt.Errorf("read the journal of %s: %w", runID, err)
	}
	for _, stream := range streams {
		each := exportStream[agentv1.Message]
		switch stream {
		case streamResult:
			each = exportStream[journalv1.Result]
		case streamDefinition:
			each = exportStream[journalv1.Definition]
		case streamLedger:
			each = exportStream[journalv1.Entry]
		case streamEvents:
			each = exportStream[runnerv1.RunEvent]
		}
		if err := each(ctx, s.streams, runID, stream, visit); err != nil {
			return err
		}
	}
	return nil
}

func exportStream[T any, M message[T]](
	ctx context.Context, s *streams, runID string, stream int64, visit func(*journalv1.ExportPart) error,
) error {
	return scanShallow(ctx, s, query[M]{runID: runID, stream: stream}, func(entry M, large largeFields) error {
		if err := s.load(ctx, entry, large); err != nil {
			return err
		}
		// A row has only its last entry's position. Counting back from it keeps each entry in its order and its attempt.
		part := &journalv1.ExportPart{Position: large.row.position - int64(large.entriesAfter)}
		switch entry := any(entry).(type) {
		case *journalv1.Result:
			part.Kind = &journalv1.ExportPart_Result{Result: entry}
		case *journalv1.Definition:
			part.Kind = &journalv1.ExportPart_Definition{Definition: entry}
		case *journalv1.Entry:
			part.Kind = &journalv1.ExportPart_History{History: entry}
		case *runnerv1.RunEvent:
			part.Kind, part.Position = &journalv1.ExportPart_Event{Event: entry}, entry.GetCursor()
		case *agentv1.Message:
			part.Kind, part.Record = &journalv1.ExportPart_Message{Message: entry}, stream
		}
		return visit(part)
	})
}

// EntryOf gives the entry in a part, and its stream. It is nil for a part that holds none.
func EntryOf(part *journalv1.ExportPart) (stream int64, entry proto.Message) {
	switch {
	case part.GetResult() != nil:
		return streamResult, part.GetResult()
	case part.GetDefinition() != nil:
		return streamDefinition, part.GetDefinition()
	case part.GetHistory() != nil:
		return streamLedger, part.GetHistory()
	case part.GetEvent() != nil && part.GetEvent().GetCursor() == part.GetPosition():
		return streamEvents, part.GetEvent()
	case part.GetMessage() != nil && part.GetRecord() > 0:
		return part.GetRecord(), part.GetMessage()
	}
	return 0, nil
}
