package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
)

// The variables that switch a key on or off. Only 1 counts.
const (
	enableVariable  = "QWEN_CODE_ENABLE_WORKFLOWS"
	disableVariable = "QWEN_CODE_DISABLE_WORKFLOWS"
	lockVariable    = "QWEN_CODE_WORKFLOW_NAME_ONLY"
)

// Snapshot gives what the settings contribute to a run or a session. The caller's model and mode may be empty.
// It adds to Dropped, so call it once.
func (s *Settings) Snapshot(model, mode string) (*configv1.Snapshot, error) {
	mode, err := rules.ParseMode(cmp.Or(mode, get[string](s, "tools.approvalMode")))
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "%w", err)
	}
	providers := s.readProviders()
	models, err := providers.models(model)
	if err != nil {
		return nil, err
	}
	servers, serverRules := s.mcpServers()
	snapshot := &configv1.Snapshot{
		Workspace:   s.Workspace,
		ProjectRoot: s.Root,
		Hooks:       s.Hooks,
		HomeDir:     s.Home,
		Trusted:     s.Trusted,
		Models:      models,
		Permissions: &configv1.Permissions{
			ApprovalMode: mode,
			Allow:        unique(slices.Concat(s.List("permissions.allow"), s.List("tools.allowed"), serverRules)),
			Ask:          s.List("permissions.ask"),
			Deny:         unique(slices.Concat(s.List("permissions.deny"), s.List("tools.exclude"), s.List("tools.disabled"))),
		},
		Limits:                 s.limits(),
		WorkflowNameOnly:       s.switchedOn(lockVariable) || get[bool](s, "tools.workflowNameOnly"),
		WorkflowKeywordTrigger: !get[bool](s, "ui.disableWorkflowKeywordTrigger"),
		SkipUsageWarning:       get[bool](s, "model.skipWorkflowUsageWarning"),
		SizeGuideline:          get[string](s, "tools.workflowSizeGuideline"),
		SessionWorkflow:        get[bool](s, "experimental.sessionWorkflow"),
		TodoWrite:              get[bool](s, "experimental.sessionWorkflow") || get[bool](s, "tools.todoWrite.enabled"),
		DisabledCommands:       s.List("slashCommands.disabled"),
		DisabledSkills:         s.List("skills.disabled"),
		CommandEnv:             s.commandEnv(providers),
		Sandbox:                s.sandbox(),
		McpServers:             servers,
		WebSearchTool:          get[string](s, "skein.webSearch"),
		RetentionDays:          get[float64](s, "skein.retentionDays"),
		Reuse:                  get[bool](s, "skein.reuse"),
	}
	switch enabled := s.values["tools.workflowsEnabled"]; {
	case s.switchedOn(disableVariable):
		snapshot.HostsDisabledReason = "workflows are turned off by " + disableVariable + "=1"
	case s.switchedOn(enableVariable), get[bool](s, "tools.workflowsEnabled"):
		snapshot.WorkflowsEnabled = true
	case enabled != nil:
		snapshot.HostsDisabledReason = "workflows are turned off by tools.workflowsEnabled in " + enabled.sources[0]
	}
	return snapshot, nil
}

func (s *Settings) switchedOn(name string) bool {
	if !slices.Contains([]string{"", "0", "1"}, s.variable(name)) {
		s.dropVariable(name, "only 1 turns it on")
	}
	return s.variable(name) == "1"
}

func (s *Settings) dropVariable(name, reason string) {
	s.drop(drop{
		key: name, written: s.variable(name), source: cmp.Or(s.env[name].source, "the environment"), reason: reason, variable: true,
	})
}

// keyVariables hold model keys by convention, whether or not Skein uses them.
var keyVariables = []string{
	"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "AZURE_OPENAI_API_KEY",
	"DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "QWEN_API_KEY", "QWEN_CUSTOM_API_KEY_*", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY",
	"GEMINI_API_KEY", "GOOGLE_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "MOONSHOT_API_KEY", "TOGETHER_API_KEY", "XAI_API_KEY",
}

// commandEnv leaves out the variables that hold secrets of Skein's, and copies of those secrets under other names.
func (s *Settings) commandEnv(p *providers) []string {
	isSecret := func(name string) bool {
		return matchesAny(keyVariables, name) || matchesAny(serverSecrets, name) || slices.Contains(p.keyVariables, name)
	}
	secrets := slices.Concat(p.secrets, s.noticeSecrets())
	for name, v := range s.env {
		if isSecret(name) {
			secrets = append(secrets, strings.TrimSpace(v.value))
		}
	}
	// Local servers take a placeholder such as "ollama", which may well be part of PATH.
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })

	environ := make([]string, 0, len(s.env))
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		value := s.env.get(name)
		if !isSecret(name) && !slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(value, secret) }) {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}

const minSecret = 12
