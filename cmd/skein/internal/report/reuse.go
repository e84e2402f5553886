package report

import (
	"fmt"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Saving counts the turns that stored replies answered, and what they cost when they were new.
type Saving struct {
	Turns  int32   `json:"turns"`
	Tokens int64   `json:"tokens"`
	Cost   float64 `json:"cost"`
}

func newSaving(s *runnerv1.Saving) Saving { return Saving{s.GetTurns(), s.GetTokens(), s.GetCost()} }

// Saved is a saving's tokens and cost in a few words.
func Saved(s *runnerv1.Saving) string {
	return Spend(&agentv1.Usage{InputTokens: s.GetTokens(), Cost: s.GetCost()})
}

// Reuse says how many of an agent's turns were reused, and what made it pay for the rest.
// It is empty for an agent that had no stored replies to take.
func Reuse(call *runnerv1.Call) string {
	reused, cause := call.GetReused().GetTurns(), cli.Line(call.GetMissCause())
	switch {
	case reused == 0 && cause == "":
		return ""
	case reused == 0:
		return "paid: " + cause
	case cause == "":
		return plaintext.Count(reused, "turn") + " reused"
	}
	return fmt.Sprintf("paid: %s; %d of %s reused", cause, reused, plaintext.Count(call.GetTurns(), "turn"))
}

// ReuseHint is empty unless a run would have saved much by reuse.
func ReuseHint(run *runnerv1.Run) string {
	reusable := run.GetReusable()
	if reusable == nil {
		return ""
	}
	return fmt.Sprintf("Earlier runs did much of this work. --reuse would have saved about %s.", Saved(reusable))
}
