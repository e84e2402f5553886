package settings

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"

	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// limit is a variable that holds a number.
type limit struct {
	name           string
	fallback, most float64
	// zero and fractions widen what is valid from positive whole numbers.
	zero, fractions bool
	about           string
}

var limits = []limit{
	{name: "QWEN_CODE_MAX_WORKFLOW_AGENTS", fallback: 1000, most: 100_000, about: "Agents in a run"},
	{name: "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY", fallback: 16, most: 4096, about: "Agents at once"},
	{name: "QWEN_CODE_MAX_WORKFLOW_SECONDS", most: math.MaxInt32, fractions: true, about: "A run's time"},
	{name: "QWEN_CODE_MAX_TOKENS_PER_WORKFLOW", most: 100_000_000, about: "A run's budget, in output tokens"},
	{name: "QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS", fallback: 200, most: 10_000, about: "An agent's turns"},
	{name: "QWEN_CODE_WORKFLOW_AGENT_MAX_MINUTES", fallback: 60, most: 10_080, about: "An agent's time"},
	{
		name: "QWEN_CODE_WORKFLOW_STALL_SECONDS", fallback: 180, most: math.MaxInt32, zero: true,
		about: "How long a request may make no progress before it is retried; 0 for ever",
	},
	{
		name: "QWEN_CODE_WORKFLOW_SIZE_WARNING_AGENTS", most: math.MaxInt32,
		about: "Warns at this many agents; by default the size guideline's number, else 25",
	},
	{name: "QWEN_CODE_WORKFLOW_SIZE_WARNING_TOKENS", fallback: 1_500_000, most: 1 << 53, about: "Warns at this many tokens"},
}

// read gives the value in force, whether the variable gave it, and what is wrong with the variable.
func (l limit) read(written string) (n float64, set bool, problem string) {
	digits, wanted := "0123456789", "a positive whole number, in digits"
	if l.fractions {
		digits, wanted = digits+".", "a positive number"
	}
	switch n, err := strconv.ParseFloat(written, 64); {
	case written == "":
		return l.fallback, false, ""
	case err != nil || strings.Trim(written, digits) != "" || n == 0 && !l.zero:
		return l.fallback, false, "it must be " + wanted
	case n > l.most:
		return l.most, true, fmt.Sprintf("it is over the most, so %.0f applies", l.most)
	default:
		return n, true, ""
	}
}

func (s *Settings) limits() *configv1.Limits {
	n := map[string]float64{}
	for _, l := range limits {
		value, _, problem := l.read(s.variable(l.name))
		if problem != "" {
			s.dropVariable(l.name, problem)
		}
		n[strings.TrimPrefix(l.name, "QWEN_CODE_")] = value
	}
	guideline := float64(script.AdvisedAgents(get[string](s, "tools.workflowSizeGuideline")))
	return &configv1.Limits{
		MaxAgents:           int32(n["MAX_WORKFLOW_AGENTS"]),
		Concurrency:         int32(n["MAX_WORKFLOW_CONCURRENCY"]),
		ExecutorConcurrency: int32(max(1, get[int](s, "skein.executorConcurrency"))),
		CommandConcurrency:  int32(cmp.Or(get[int](s, "skein.commandConcurrency"), max(4, runtime.NumCPU()))),
		MaxRunSeconds:       n["MAX_WORKFLOW_SECONDS"],
		MaxOutputTokens:     int64(n["MAX_TOKENS_PER_WORKFLOW"]),
		AgentMaxTurns:       int32(n["WORKFLOW_AGENT_MAX_TURNS"]),
		AgentMaxMinutes:     int32(n["WORKFLOW_AGENT_MAX_MINUTES"]),
		StallSeconds:        int32(n["WORKFLOW_STALL_SECONDS"]),
		WarnAgents:          int32(cmp.Or(n["WORKFLOW_SIZE_WARNING_AGENTS"], guideline, 25)),
		WarnTokens:          int64(n["WORKFLOW_SIZE_WARNING_TOKENS"]),
		ApprovalSeconds:     int32(get[int](s, "skein.approvalSeconds")),
	}
}
