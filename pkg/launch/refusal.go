package launch

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const maxChangedFiles = 20

// describeProblem leads with the message, which is what a model must act on.
func describeProblem(problem *scriptv1.Problem) string {
	text := problem.Message
	if problem.Line > 0 {
		text += fmt.Sprintf("\n  at %s:%d:%d", problem.File, problem.Line, problem.Column)
	}
	if excerpt := strings.TrimSpace(problem.Excerpt); excerpt != "" {
		text += "\n  " + plaintext.ClipRunes(excerpt, maxFailure)
	}
	return text
}

func outsideChanges(id string, files []string) string {
	return fmt.Sprintf("%s was not resumed, because these files were changed outside it: %s.\n"+
		"Its finished results may be out of date. Call again with one of:\n"+
		"- recheck: true, to ask again only the agents that would now see something else (usually right);\n"+
		"- keep: true, to reuse them all;\n"+
		"- fresh: [labels], to recheck, and to run those agents again;\n"+
		"- freshAll: true, to run every agent again.\n"+
		"If you cannot tell whether the changes matter, ask the user.", id, plaintext.List(files, maxChangedFiles))
}

func (l *Launch) explain(err error) error {
	if err == nil {
		return nil
	}
	if problem, ok := rpc.Detail[*scriptv1.Problem](err); ok {
		return l.gate.unfit(problem, l.call.script != "")
	}
	if changes, ok := rpc.Detail[*runnerv1.OutsideChanges](err); ok {
		return errors.New(outsideChanges(l.call.resumeID, changes.Files))
	}
	return withoutFraming(err)
}

func (g Gate) unfit(problem *scriptv1.Problem, inline bool) error {
	text := "The script cannot run, so no run was started: " + describeProblem(problem)
	if inline {
		text += "\n" + g.authoringHint()
	}
	return errors.New(text)
}

// withoutFraming drops gRPC's framing, which means nothing to a model.
func withoutFraming(err error) error { return errors.New(status.Convert(err).Message()) }
