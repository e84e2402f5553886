package runcmd

import (
	"fmt"
	"io"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// estimateJSON is a dry run's `estimate`.
type estimateJSON struct {
	Tokens   int64    `json:"tokens"`
	Cost     float64  `json:"cost"`
	FromRuns []string `json:"fromRuns"`
}

func newEstimateJSON(e *runnerv1.Estimate) *estimateJSON {
	if e == nil {
		return nil
	}
	return &estimateJSON{e.GetTokens(), e.GetCost(), e.GetRunIds()}
}

func describeEstimate(w io.Writer, dry *runnerv1.DryRunResponse) {
	e, agents := dry.GetEstimate(), dry.GetRun().GetAgents()
	if agents.GetDispatched() == agents.GetCached() {
		return
	}
	if e == nil {
		fmt.Fprintln(w, "There is no earlier run of this workflow on this model to estimate its cost from.")
		return
	}
	spend := func(tokens int64, cost float64) string {
		return report.Spend(&agentv1.Usage{InputTokens: tokens, Cost: cost})
	}
	runs := plaintext.Count(len(e.GetRunIds()), "earlier run")
	fmt.Fprintf(w, "Estimate: %s without reuse, going by %s.\n", spend(e.GetTokens(), e.GetCost()), runs)
	if isStart := dry.GetRun().GetAttempt() == 1; isStart && e.GetUsualAgents() != agents.GetDispatched() {
		fmt.Fprintf(w, "On real answers it has taken %s and %s.\n",
			plaintext.Count(e.GetUsualAgents(), "agent"), spend(e.GetUsualTokens(), e.GetUsualCost()))
	}
}
