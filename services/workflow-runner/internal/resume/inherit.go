package resume

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Inheritance is what an attempt takes over from the one before, where its request is silent.
type Inheritance struct {
	Origin *runnerv1.Origin
	// Policy holds the callers' choices, and is stored for the attempt after.
	Policy *runnerv1.Policy
	// ModeCeiling, if set, is the loosest approval mode that the attempt may run in. It is no choice of a caller's, so it is not stored.
	ModeCeiling string
	// ResumeName is the run's, if it is not to be looked up again.
	ResumeName string
	// RecordedInputs has the script and its nested workflows run as the journal holds them, not as they are on disk.
	RecordedInputs bool
}

// Inherit decides what a resume, a retry or a recovery keeps. stored is the last attempt's policy.
func Inherit(last *runnerv1.Run, stored *runnerv1.Policy, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode) Inheritance {
	next := Inheritance{Origin: nextOrigin(last.GetOrigin(), req.GetOrigin()), Policy: NextPolicy(stored, req.GetPolicy())}
	if req.GetOrigin().GetModel() {
		// A person's flags for an earlier attempt do not pass to a script of the model's choosing.
		next.Policy.ApprovalMode, next.Policy.Allow = req.GetPolicy().GetApprovalMode(), req.GetPolicy().GetAllow()
	}
	// What a model or a trigger started was approved as it was then. Only a new approval, or a person, brings in other bytes.
	next.RecordedInputs = last.GetOrigin().RunsApprovedScripts() && req.GetScript() == nil && !req.GetReread()
	if mode == runnerv1.StartMode_START_MODE_RECOVERY || req.GetUnchanged() {
		// No one asked for this attempt, so it goes on as the last one was.
		next.Policy.Attended, next.ModeCeiling = stored.GetAttended(), last.GetApprovalMode()
		next.ResumeName, next.RecordedInputs = last.GetResumeName(), true
	}
	return next
}

// nextOrigin never lifts the lock, nor frees a model's run from the rules.
func nextOrigin(last, given *runnerv1.Origin) *runnerv1.Origin {
	if given == nil {
		return last
	}
	next := proto.CloneOf(given)
	next.Model, next.NameOnly = next.GetModel() || last.GetModel(), next.GetNameOnly() || last.GetNameOnly()
	next.SourceRef, next.Trigger = cmp.Or(next.GetSourceRef(), last.GetSourceRef()), last.GetTrigger()
	return next
}

// NextPolicy keeps the last attempt's choices where the caller makes none. Whether someone watches is never kept.
func NextPolicy(last, given *runnerv1.Policy) *runnerv1.Policy {
	next := &runnerv1.Policy{
		ApprovalMode: cmp.Or(given.GetApprovalMode(), last.GetApprovalMode()),
		Model:        cmp.Or(given.GetModel(), last.GetModel()),
		Executor:     cmp.Or(given.GetExecutor(), last.GetExecutor()),
		Allow:        given.GetAllow(),
		Attended:     given.GetAttended(),
		Caps:         cmp.Or(given.GetCaps(), last.GetCaps()),
		Budget:       cmp.Or(given.GetBudget(), last.GetBudget()),
		FindingsPath: cmp.Or(given.GetFindingsPath(), last.GetFindingsPath()),
	}
	if len(next.GetAllow()) == 0 {
		next.Allow = last.GetAllow()
	}
	for _, policy := range []*runnerv1.Policy{last, given} {
		if policy != nil && policy.Reuse != nil {
			next.Reuse = policy.Reuse
		}
	}
	return next
}

// Allowed gives an attempt's allow rules beyond the settings': its caller's, and those that people allowed for the run.
func (h *History) Allowed(o Options) []string {
	if o.asksAgain() {
		return slices.Clone(o.Policy.GetAllow())
	}
	return slices.Concat(o.Policy.GetAllow(), h.grants)
}

// LiftedRefusals gives the refused calls of earlier attempts that may now be made. One that
// nobody was there to approve counts as soon as somebody is.
func (h *History) LiftedRefusals(attended bool, decide func(*agentv1.Action) rules.Decision) map[*agentv1.Refusal]bool {
	lifted, verdicts := map[*agentv1.Refusal]bool{}, map[string]rules.Verdict{}
	for _, record := range h.records {
		for _, refusal := range record.GetRefusals() {
			action := refusal.GetAction().String()
			verdict, known := verdicts[action]
			if !known {
				verdict = decide(refusal.GetAction()).Verdict
				verdicts[action] = verdict
			}
			canAskNow := verdict == rules.Ask && refusal.GetUnanswered() && attended
			lifted[refusal] = verdict == rules.Allow || canAskNow
		}
	}
	return lifted
}
