// Package report writes a run's findings, failures, changes and spend as Markdown, HTML or SARIF. It reads nothing itself.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/script"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Report is what the formats say.
type Report struct {
	Run        *runnerv1.Run
	ResultJSON string
	List       *findings.List
	Calls      []*runnerv1.Call
	Changes    []*changesv1.Change
	// ChangesError says why the changes could not be read, if they could not.
	ChangesError string
	// Repository is the top of the repository that holds the workspace, or else the workspace.
	Repository string
	// EachTranscript hands over the calls, a long one in parts.
	EachTranscript func(visit func(*runnerv1.ReadCallsResponse) error) error
}

func (r *Report) completed() bool {
	return r.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED
}

// Incomplete reports whether any of the run's work is missing from its result.
func (r *Report) Incomplete() bool { return !r.completed() || len(r.List.GetGaps()) > 0 }

// Headline is the run's name and how it ended.
func (r *Report) Headline() string {
	state := plaintext.EnumWord(r.Run.GetStatus())
	if failures := r.Run.GetFailureCount(); failures > 0 {
		state += " with " + plaintext.Count(failures, "failure")
	}
	return r.Run.GetName() + ": " + state
}

// Verdict is the first thing that a reader is told.
func (r *Report) Verdict() string {
	switch {
	case !r.completed():
		return "Incomplete: the run did not reach its end, so it has no result."
	case r.List.GetMissing() != "" && r.Incomplete():
		return "Incomplete: " + r.List.GetGaps()[0] + ", so its result may be partial."
	case r.List.GetMissing() != "":
		return "No list of findings: " + findings.Missing(r.List).Error() + "."
	}
	return findings.Summary(r.List) + "."
}

// Cause says why the run stopped short, if it did.
func (r *Report) Cause() string {
	if r.Run.GetProblem() != nil {
		return script.Describe(r.Run.GetProblem())
	}
	return r.Run.GetError()
}

// Failure is one of a run's failures, in words.
type Failure struct {
	Call               uint32
	Label, Kind, Error string
}

// Failures are those that the run's summary holds. UnlistedFailures counts the rest.
func (r *Report) Failures() (all []Failure) {
	for _, f := range r.Run.GetFailures() {
		label := cmp.Or(f.GetLabel(), fmt.Sprint("call ", f.GetCall()))
		all = append(all, Failure{f.GetCall(), label, plaintext.EnumWord(f.GetKind()), f.GetError()})
	}
	return all
}

// UnlistedFailures is how many failures there are beyond Failures.
func (r *Report) UnlistedFailures() int {
	return int(r.Run.GetFailureCount()) - len(r.Run.GetFailures())
}

// Writers names the calls that changed files outside a worktree. Their changes are in the project already.
func (r *Report) Writers() string {
	var labels []string
	for _, call := range r.Calls {
		if call.GetWrote() && call.GetWorktree() == nil && !call.GetIsolated() {
			labels = append(labels, call.GetLabel())
		}
	}
	return plaintext.List(labels, 20)
}

// Spend is a table, with its head: a row for each phase, and one for the run.
func (r *Report) Spend() [][]string {
	row := func(name string, agents *runnerv1.AgentCounts, usage *agentv1.Usage) []string {
		tokens := func(count int64) string {
			if usage.GetEstimated() {
				return fmt.Sprint("about ", count)
			}
			return strconv.FormatInt(count, 10)
		}
		return []string{
			name, fmt.Sprint(agents.GetDispatched()), tokens(usage.GetInputTokens()), tokens(usage.GetCachedTokens()),
			tokens(usage.GetOutputTokens()), cost(usage.GetCost()),
		}
	}
	rows := [][]string{{"Phase", "Agents", "Input tokens", "Cached", "Output tokens", "Cost"}}
	if phases := r.Run.GetPhases(); slices.ContainsFunc(phases, func(phase *runnerv1.Phase) bool { return phase.GetTitle() != "" }) {
		for _, phase := range phases {
			rows = append(rows, row(cmp.Or(phase.GetTitle(), "(no phase)"), phase.GetAgents(), phase.GetUsage()))
		}
	}
	return append(rows, row("Run, all attempts", r.Run.GetAgents(), r.Run.GetUsage()))
}

func cost(amount float64) string {
	if amount == 0 {
		return "-"
	}
	return fmt.Sprintf("%.4f", amount)
}

// Saving says what stored replies stood in for, if any did.
func (r *Report) Saving() string {
	reused := r.Run.GetReused()
	if reused.GetTurns() == 0 {
		return ""
	}
	text := fmt.Sprintf("Reusing %s saved %d tokens", plaintext.Count(reused.GetTurns(), "turn"), reused.GetTokens())
	if reused.GetCost() > 0 {
		text += ", which had cost " + cost(reused.GetCost())
	}
	return text + "."
}

// Origin says which run this is.
func (r *Report) Origin() string {
	run, started := r.Run, r.Run.GetCreateTime().AsTime().Format(time.DateTime)
	text := fmt.Sprintf("Run %s, attempt %d, started %s UTC", run.GetId(), run.GetAttempt(), started)
	if run.GetModel() != "" {
		text += ", on " + run.GetModel()
	}
	return text + "."
}
