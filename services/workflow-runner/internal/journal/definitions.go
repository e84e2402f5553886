package journal

import (
	"context"
	"fmt"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// Definitions reads the script and the args of a run's attempts.
type Definitions struct{ streams *streams }

// Latest returns what the latest attempt executed.
func (d *Definitions) Latest(ctx context.Context, runID string) (*journalv1.Definition, error) {
	definition, err := latest(ctx, d.streams, query[*journalv1.Definition]{runID: runID, stream: streamDefinition})
	if err == nil && definition == nil {
		err = fmt.Errorf("%w: %s", ErrRunNotFound, runID)
	}
	return definition, err
}

// ScriptPaths gives the files of all the scripts that a run's attempts executed.
func (d *Definitions) ScriptPaths(ctx context.Context, runID string) (paths []string, err error) {
	q := query[*journalv1.Definition]{runID: runID, stream: streamDefinition}
	err = scanShallow(ctx, d.streams, q, func(definition *journalv1.Definition, _ largeFields) error {
		paths = append(paths, definition.GetPath())
		return nil
	})
	return paths, err
}
