package agent

import (
	"context"
	"strings"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Summarize has the model condense a whole history now, without waiting for its context to fill up.
// focus, if not empty, is what the person wants kept. The summary is for the caller to store
// in place of the history. It is nil if there is nothing to condense.
func Summarize(ctx context.Context, spec Spec, history []*agentv1.Message, focus string, host Host) (*agentv1.Message, error) {
	ctx, clock := startClock(ctx, spec.MaxTime)
	defer clock.stop()
	a := &agent{spec: spec, host: host, clock: clock, client: spec.Model}
	for _, m := range history {
		a.log.add(m)
	}
	if len(a.log.steps) < 2 {
		return nil, nil
	}
	// The summary's prompt quotes the task apart from the record. Here the latest prompt is history like the rest.
	goal := "Go on with this conversation."
	if strings.TrimSpace(focus) != "" {
		goal += " The person wants this kept above all: " + focus
	}
	a.log.task = &step{message: &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: goal}}
	// Twice the size, so that the record is abridged only if the model refuses it as too long.
	text, usage, err := a.summarize(ctx, a.log.steps, 2*a.log.size())
	if err != nil {
		return nil, err
	}
	return a.summary(summaryOpening+text, compaction{Applied: true}, usage), nil
}
