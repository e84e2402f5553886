package conversation

import (
	"context"
	"strings"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// askAboutCall gives no refusal if the person allows the call.
func (h *host) askAboutCall(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action, decision rules.Decision) (*agentv1.Refusal, error) {
	s := h.session
	if s.Record().Mode == nonInteractive {
		s.auditUnattended(action)
		return &agentv1.Refusal{Reason: decision.Reason + ", and there is no one to ask", AllowRule: decision.AllowRule, Unanswered: true}, nil
	}
	asked := &sessionv1.Interaction{Kind: "tool", Action: askedCall(call.Id, action), Options: callOptions(decision.AllowRule, proceedSession, "session")}
	asked.Action.RawInput = rawValue(call.ArgumentsJson)
	if h.subagent != nil {
		asked.TaskId = h.subagent.id
	}
	if action.Kind == agentv1.ActionKind_ACTION_KIND_WORKFLOW {
		asked.Kind = "workflow"
		if s.takeBanner() {
			asked.Action.Content = toolContent(launch.UsageBanner + "\n\n" + action.Detail)
		}
	}
	outcome, err := s.ask(ctx, &request{Interaction: asked, promptID: h.promptID, describe: describeCall(action, decision.AllowRule),
		apply: func(ctx context.Context, answer *sessionv1.AnswerPermissionRequest) error {
			return s.grant(ctx, answer.Outcome, decision.AllowRule)
		},
	})
	if err != nil || !sessionevent.Refuses(outcome) {
		return nil, err
	}
	return &agentv1.Refusal{Reason: "the user declined" + theirWords(outcome)}, nil
}

func theirWords(outcome *sessionv1.Outcome) string {
	if strings.TrimSpace(outcome.Text) == "" {
		return ""
	}
	return ", and said " + plaintext.Quote(outcome.Text)
}

func (s *Session) grant(ctx context.Context, outcome *sessionv1.Outcome, rule string) error {
	always := outcome.OptionId == proceedAlways
	if sessionevent.Refuses(outcome) || !always && outcome.OptionId != proceedSession {
		return nil
	}
	granted := rules.Split(rule)
	if always {
		for _, one := range granted {
			if _, err := s.manager.Config.Grant(ctx, &configv1.GrantRequest{Workspace: s.Record().Workspace, Rule: one}); err != nil {
				return err
			}
		}
	}
	s.allow(always, granted...)
	return nil
}

// takeBanner reports whether this is the session's first card, and the settings want a banner on it.
func (s *Session) takeBanner() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.record.BannerShown
	s.record.BannerShown = true
	return first && !s.environments[len(s.environments)-1].snapshot.SkipUsageWarning
}
