package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/rules"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// AddPolicyFlags declares --approval-mode, --model and --allow.
func AddPolicyFlags(cmd *cobra.Command, policy *runnerv1.Policy) {
	flags := cmd.Flags()
	flags.StringVar(&policy.ApprovalMode, "approval-mode", "", "what agents may do unasked, by `mode`: plan, default, auto-edit or yolo")
	flags.StringVar(&policy.Model, "model", "", "the default `model`, by id or alias")
	flags.StringArrayVar(&policy.Allow, "allow", nil, "allow what this `rule` matches, such as 'Bash(npm test)'; repeatable")
	_ = cmd.RegisterFlagCompletionFunc("approval-mode", cobra.FixedCompletions( // fails only for an undeclared flag
		[]string{rules.ModePlan, rules.ModeDefault, rules.ModeAutoEdit, rules.ModeYolo}, cobra.ShellCompDirectiveNoFileComp))
}

// AddReuseFlag declares --reuse. Without it the policy makes no choice, and the settings decide.
func AddReuseFlag(cmd *cobra.Command, policy *runnerv1.Policy) {
	const usage = "take the replies of earlier runs to requests that have not changed (default: the setting skein.reuse)"
	cmd.Flags().BoolFunc("reuse", usage, func(value string) error {
		reuse, err := strconv.ParseBool(value)
		policy.Reuse = &reuse
		return err
	})
}

// AddCapFlags declares --max-total-tokens, --max-cost and --budget.
func AddCapFlags(cmd *cobra.Command, caps *runnerv1.Caps, policy *runnerv1.Policy) {
	flags := cmd.Flags()
	flags.Int64Var(&caps.MaxTotalTokens, "max-total-tokens", 0, "pause once the run has used `N` tokens, input and output together")
	flags.Float64Var(&caps.MaxCost, "max-cost", 0, "pause once the run has cost this `amount`, at the prices in the settings")
	flags.Int64Var(&policy.Budget, "budget", 0, "set the script's budget to `N` output tokens")
}

// AddExecutorFlag declares --executor.
func AddExecutorFlag(cmd *cobra.Command, policy *runnerv1.Policy) {
	const usage = "have the coding agent of this `name` do the work: claude, codex, qwen, gemini, one of yours, or skein for the model"
	cmd.Flags().StringVar(&policy.Executor, "executor", "", usage)
	names := cobra.FixedCompletions(append(programs.Names(), programs.None), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("executor", names) // fails only for an undeclared flag
}

// CheckPolicy reports a bad value of those flags as a usage error.
func CheckPolicy(policy *runnerv1.Policy) error {
	if mode := policy.GetApprovalMode(); mode != "" {
		if _, err := rules.ParseMode(mode); err != nil {
			return Usagef("--approval-mode: %w", err)
		}
	}
	for _, rule := range policy.GetAllow() {
		if err := rules.Validate(rule); err != nil {
			return Usagef("--allow: %w", err)
		}
	}
	return nil
}

// Mode is an approval mode, as it is offered to a person.
type Mode struct{ ID, Name, Description string }

// Modes lists the approval modes.
func Modes() []Mode {
	return []Mode{
		{rules.ModeDefault, "Default", "Asks before edits and commands"},
		{rules.ModeAutoEdit, "Auto-edit", "Edits files unasked, and asks before commands"},
		{rules.ModePlan, "Plan", "Reads and plans, and changes nothing"},
		{rules.ModeYolo, "Yolo", "Runs everything unasked, unless a rule says otherwise"},
	}
}

// ParseApproval reads once, run, always or deny. Any other word is APPROVAL_UNSPECIFIED.
func ParseApproval(word string) runnerv1.Approval {
	return runnerv1.Approval(runnerv1.Approval_value["APPROVAL_"+strings.ToUpper(word)])
}
