package journal

import (
	"bytes"
	"cmp"
	"context"

	"github.com/skein/skein/pkg/db"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func resultOf(run *runnerv1.Run) query[*journalv1.Result] {
	return query[*journalv1.Result]{runID: run.GetId(), stream: streamResult, after: AttemptStart(run.GetAttempt()), newestFirst: true}
}

// ResultPart is either a whole result, or some bytes of one that has Size in all.
type ResultPart struct {
	Whole string
	Bytes []byte
	Size  int64
}

// ResultPart gives up to limit bytes of the latest attempt's result, from an offset on. A result that is no larger comes whole.
func (s *Store) ResultPart(ctx context.Context, run *runnerv1.Run, offset, limit int64) (part ResultPart, err error) {
	err = scanShallow(ctx, s, resultOf(run), func(result *journalv1.Result, large largeFields) (err error) {
		if len(large.references) == 0 || large.references[0].GetSize() <= limit {
			err = s.load(ctx, result, large)
			part.Whole = result.GetJson()
		} else {
			text := bytes.NewBuffer(make([]byte, 0, limit))
			err = s.readContent(ctx, text, large, large.references[0], offset, limit)
			part.Bytes, part.Size = text.Bytes(), large.references[0].GetSize()
		}
		return cmp.Or(err, db.ErrEnough)
	})
	return part, err
}
