// Package audit makes and stores the record of who started, stopped, removed and approved what.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/secret"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
)

const (
	maxActorBytes = 200
	maxTextBytes  = 2000
)

// Answers that no person gave.
const (
	Deadline   = "deadline"
	Unattended = "unattended"
)

// Declared names the actor that a request's own field gives, unless the call has named one.
func Declared(ctx context.Context, actor string) context.Context {
	caller := rpc.CallerOf(ctx)
	caller.Actor = cmp.Or(caller.Actor, actor)
	return rpc.WithCaller(ctx, caller)
}

// Sign completes an entry with the time and ctx's caller, and makes its text fit to keep.
func Sign(ctx context.Context, e *auditv1.Entry) *auditv1.Entry {
	now, caller := time.Now(), rpc.CallerOf(ctx)
	e.Id, e.Time = fmt.Sprintf("%s%08x", idAt(now), rand.Uint32()), timestamppb.New(now)
	e.Actor, e.Address = cmp.Or(fit(caller.Name(), maxActorBytes), "skein"), fit(caller.Address, maxActorBytes)
	if caller.Person != nil {
		e.Client = fit(caller.Actor, maxActorBytes)
	}
	e.Subject, e.Answer = fit(e.GetSubject(), maxTextBytes), fit(e.GetAnswer(), maxTextBytes)
	e.SessionId, e.Digest = fit(e.GetSessionId(), maxActorBytes), fit(e.GetDigest(), maxActorBytes)
	allow := e.GetAllow() // the caller's, so not changed in place
	e.Allow = nil
	for _, rule := range allow {
		e.Allow = append(e.Allow, fit(rule, maxTextBytes))
	}
	return e
}

// idAt sorts below the ids of that time and later.
func idAt(t time.Time) string { return fmt.Sprintf("%016x", max(0, t.UnixMicro())) }

// fit redacts before it cuts, or the start of a secret could stay.
func fit(text string, limit int) string {
	return plaintext.Storable(plaintext.ClipBytes(secret.Redact(text), limit))
}

// Approval describes the answer about a tool call or a workflow. rule is what a lasting answer adds.
func Approval(action *agentv1.Action, answer, rule string) *auditv1.Entry {
	e := &auditv1.Entry{
		Action: "approval.tool", Answer: answer,
		Subject: strings.TrimSpace(action.GetTool() + " " + cmp.Or(action.GetCommand(), action.GetSummary())),
	}
	if action.GetKind() == agentv1.ActionKind_ACTION_KIND_WORKFLOW {
		target := action.GetWorkflow()
		e.Action, e.Digest, e.Subject = "approval.workflow", target.GetDigest(), cmp.Or(target.GetRealPath(), action.GetSummary())
	}
	if answer == "run" || answer == "session" || answer == "always" {
		e.Allow = rules.Split(rule)
	}
	return e
}
