package approval

import (
	"crypto/sha256"
	"fmt"

	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Word is the scope as the audit record has it. span is the word for Lasting: "run" or "session".
func (s Scope) Word(span string) string {
	return map[Scope]string{Deny: "deny", Once: "once", Lasting: span, Always: "always"}[s]
}

var approvals = map[Scope]runnerv1.Approval{
	Deny:    runnerv1.Approval_APPROVAL_DENY,
	Once:    runnerv1.Approval_APPROVAL_ONCE,
	Lasting: runnerv1.Approval_APPROVAL_RUN,
	Always:  runnerv1.Approval_APPROVAL_ALWAYS,
}

// Proto is the scope in the runner's contract.
func (s Scope) Proto() runnerv1.Approval { return approvals[s] }

// ScopeOf is the inverse of Scope.Proto. It gives 0, which answers no action, for an unknown value.
func ScopeOf(approval runnerv1.Approval) Scope {
	for scope, candidate := range approvals {
		if candidate == approval {
			return scope
		}
	}
	return 0
}

// CheckpointEntry is the audit entry for a checkpoint's answer.
func CheckpointEntry(question, choice string) *auditv1.Entry {
	return &auditv1.Entry{Action: "approval.checkpoint", Subject: question, Answer: choice}
}

// planEntry has every yes as "once": a plan's options differ only in the mode that follows, which the signed entry names.
func planEntry(text string, scope Scope) *auditv1.Entry {
	if scope != Deny {
		scope = Once
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	return &auditv1.Entry{Action: "approval.plan", Answer: scope.Word(""), Subject: text, Digest: digest}
}
