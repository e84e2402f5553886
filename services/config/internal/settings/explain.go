package settings

import (
	"slices"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// textVariables are the variables that Skein reads, besides the limits.
var textVariables = []struct{ name, about string }{
	{enableVariable, "1 turns on tools.workflowsEnabled"},
	{disableVariable, "1 lets no workflow run, whatever else is set"},
	{lockVariable, "1 turns on tools.workflowNameOnly"},
	{"OPENAI_BASE_URL", "An OpenAI-compatible endpoint"},
	{"OPENAI_API_KEY", "Its key"},
	{"OPENAI_MODEL", "Its model, if model.name is not set"},
	{"QWEN_MODEL", "The same, if OPENAI_MODEL is not set"},
	{"ANTHROPIC_BASE_URL", "An endpoint for Anthropic's protocol, if not Anthropic's own"},
	{"ANTHROPIC_API_KEY", "Its key"},
	{"ANTHROPIC_AUTH_TOKEN", "A bearer token in place of that key"},
	{"ANTHROPIC_MODEL", "Its model, if model.name is not set"},
	{"QWEN_HOME", "Moves ~/.qwen"},
	{"CLAUDE_CONFIG_DIR", "Moves ~/.claude"},
	{"QWEN_RUNTIME_DIR", "Beats advanced.runtimeOutputDir"},
	{"QWEN_CODE_SYSTEM_SETTINGS_PATH", "Moves the System settings"},
	{"QWEN_CODE_SYSTEM_DEFAULTS_PATH", "Moves the SystemDefaults settings"},
}

// Explain lists every key and variable with its value and origin. Secrets are masked.
func (s *Settings) Explain() []*configv1.Setting {
	var all []*configv1.Setting
	for i := range keys {
		all = append(all, s.explainKey(&keys[i]))
	}
	for _, v := range textVariables {
		setting := &configv1.Setting{Key: v.name, Description: v.about, Type: "variable", Scope: ScopeDefault}
		if value := s.variable(v.name); value != "" {
			setting.ValueJson = plaintext.JSON(maskVariable(v.name, value))
			s.setOrigin(setting, v.name)
		}
		all = append(all, setting)
	}
	for _, l := range limits {
		setting := &configv1.Setting{Key: l.name, Description: l.about, Type: "variable", Scope: ScopeDefault}
		n, set, _ := l.read(s.variable(l.name))
		if set {
			s.setOrigin(setting, l.name)
		}
		if set || n > 0 {
			setting.ValueJson = plaintext.JSON(n)
		}
		all = append(all, setting)
	}
	return all
}

func (s *Settings) explainKey(k *key) *configv1.Setting {
	setting := &configv1.Setting{Key: k.name, Description: k.about, Type: string(k.kind), Choices: k.choices, Scope: ScopeDefault}
	shown := k.fallback
	if v := s.values[k.name]; v != nil {
		shown, setting.Scope, setting.Sources = mask(k.name, v.written), v.scope, slices.Clone(v.sources)
	}
	override := func(variable string, value bool) {
		if s.variable(variable) == "1" {
			shown, setting.Variable = value, variable
			s.setOrigin(setting, variable)
		}
	}
	switch k.name {
	case "tools.workflowsEnabled":
		override(enableVariable, true)
		override(disableVariable, false)
	case "tools.workflowNameOnly":
		override(lockVariable, true)
	case "tools.todoWrite.enabled":
		if v := s.values["experimental.sessionWorkflow"]; v != nil && v.data == true {
			shown, setting.Scope, setting.Sources = true, v.scope, slices.Clone(v.sources)
		}
	}
	if shown != nil {
		setting.ValueJson = plaintext.JSON(shown)
	}
	return setting
}

func (s *Settings) setOrigin(setting *configv1.Setting, variable string) {
	v := s.env[variable]
	setting.Scope, setting.Sources = v.scope, nil
	if v.source != "" {
		setting.Sources = []string{v.source}
	}
}
