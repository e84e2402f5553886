package journal

import (
	"bytes"
	"cmp"
	"context"

	"github.com/skein/skein/pkg/db"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Results reads what a run's script returned.
type Results struct{ streams *streams }

func resultOf(run *runnerv1.Run) query[*journalv1.Result] {
	return query[*journalv1.Result]{runID: run.GetId(), stream: streamResult, after: AttemptStart(run.GetAttempt()), newestFirst: true}
}

// ResultPart is either a whole result, or some bytes of one that has Size in all.
type ResultPart struct {
	Whole string
	Bytes []byte
	Size  int64
}

// Latest returns the JSON that the run's latest attempt returned, if any.
func (r *Results) Latest(ctx context.Context, run *runnerv1.Run) (string, error) {
	result, err := latest(ctx, r.streams, resultOf(run))
	return result.GetJson(), err
}

// Part gives up to limit bytes of the latest attempt's result, from an offset on. A result that is no larger comes whole.
func (r *Results) Part(ctx context.Context, run *runnerv1.Run, offset, limit int64) (part ResultPart, err error) {
	err = scanShallow(ctx, r.streams, resultOf(run), func(result *journalv1.Result, large largeFields) (err error) {
		if len(large.references) == 0 || large.references[0].GetSize() <= limit {
			err = r.streams.load(ctx, result, large)
			part.Whole = result.GetJson()
		} else {
			text := bytes.NewBuffer(make([]byte, 0, limit))
			err = r.streams.readContent(ctx, text, large, large.references[0], offset, limit)
			part.Bytes, part.Size = text.Bytes(), large.references[0].GetSize()
		}
		return cmp.Or(err, db.ErrEnough)
	})
	return part, err
}

// Earlier returns the last result that any attempt of a run gave, and that attempt's number; 0 if none did.
func (r *Results) Earlier(ctx context.Context, runID string) (attempt int32, json string, err error) {
	q := query[*journalv1.Result]{runID: runID, stream: streamResult, newestFirst: true}
	err = scanShallow(ctx, r.streams, q, func(result *journalv1.Result, large largeFields) error {
		if err := r.streams.load(ctx, result, large); err != nil {
			return err
		}
		attempt, json = int32(large.row.position/AttemptStart(1)), result.GetJson()
		return db.ErrEnough
	})
	return attempt, json, err
}
