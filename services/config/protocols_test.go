package config_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/pkg/model"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestWhatASubagentsModelIs(t *testing.T) {
	const (
		chat      = configv1.Protocol_PROTOCOL_OPENAI
		responses = configv1.Protocol_PROTOCOL_RESPONSES
		anthropic = configv1.Protocol_PROTOCOL_ANTHROPIC
		openAI    = "https://api.openai.com/v1"
	)
	entry := func(members string) string { return `{"modelProviders": {"openai": [{"id": "m", ` + members + `}]}}` }
	ambient := func(id string) *configv1.Model {
		return &configv1.Model{Id: id, Protocol: chat, BaseUrl: "http://env.test/v1", ApiKey: "env-key"}
	}
	for name, c := range map[string]struct {
		settings, variables, requested string
		want                           *configv1.Model
	}{
		"OpenAI's host": {
			variables: "OPENAI_MODEL=m OPENAI_BASE_URL=" + openAI, want: &configv1.Model{Id: "m", Protocol: responses, BaseUrl: openAI},
		},
		"wireApi there": {
			settings: entry(`"baseUrl": "` + openAI + `", "wireApi": "chat-completions"`),
			want:     &configv1.Model{Id: "m", Protocol: chat, BaseUrl: openAI},
		},
		"wireApi elsewhere": {
			settings: entry(`"baseUrl": "http://a", "wireApi": "Responses"`),
			want:     &configv1.Model{Id: "m", Protocol: responses, BaseUrl: "http://a"},
		},
		"the openai-responses provider": {
			settings: `{"modelProviders": {"openai-responses": [{"id": "m", "baseUrl": "http://a"}]}}`,
			want:     &configv1.Model{Id: "m", Protocol: responses, BaseUrl: "http://a"},
		},
		"an effort": {
			settings: entry(`"baseUrl": "http://a", "generationConfig": {"reasoning": {"effort": "High", "budget_tokens": 5000}}`),
			want:     &configv1.Model{Id: "m", Protocol: chat, BaseUrl: "http://a", Effort: "high", ThinkingBudget: 5000},
		},
		"no reasoning": {
			settings: entry(`"baseUrl": "http://a", "generationConfig": {"reasoning": false}`),
			want:     &configv1.Model{Id: "m", Protocol: chat, BaseUrl: "http://a", Effort: "none"},
		},
		"a key command": {
			settings: `{"skein": {"keyCommands": {"https://ENV.test/v1": "token"}}}`, variables: openAIVariables, requested: "m",
			want: &configv1.Model{Id: "m", Protocol: chat, BaseUrl: "http://env.test/v1", KeyCommand: "token"},
		},
		"another host's key command": {
			settings: `{"skein": {"keyCommands": {"cloud.test": "token"}}}`, variables: openAIVariables, want: ambient("env-model"),
		},
		"fastModel": {
			settings: `{"fastModel": "openai:small"}`, variables: openAIVariables, requested: "fast", want: ambient("small"),
		},
		"the subagents' own":    {variables: openAIVariables + "CLAUDE_CODE_SUBAGENT_MODEL=small", want: ambient("small")},
		"a protocol by default": {settings: `{"model": {"name": "openai:m"}}`, variables: openAIVariables, want: ambient("m")},
		"one id at two providers": {
			settings: `{"modelProviders": {"anthropic": [{"id": "env-model", "baseUrl": "http://a"}]}}`, variables: openAIVariables,
			requested: "openai:env-model", want: ambient("env-model"),
		},
		"a well-known model, whose price the settings override": {
			settings:  `{"skein": {"prices": {"claude-haiku-4-5": {"input": 7, "output": 9}}}}`,
			variables: "ANTHROPIC_BASE_URL=http://a ANTHROPIC_MODEL=claude-haiku-4-5",
			want: &configv1.Model{
				Id: "claude-haiku-4-5", Protocol: anthropic, BaseUrl: "http://a", ContextWindow: 200_000,
				Price: &configv1.Price{Input: 7, CachedInput: 7, Output: 9},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, tree{userFile: c.settings}, strings.Fields(c.variables)...)
			got, _, err := model.ResolveSubagent(m.snapshot().Models, c.requested)
			m.check(err)
			if diff := cmp.Diff(c.want, got, protocmp.Transform()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAFaultyProtocolOrEffortIsNamed(t *testing.T) {
	for members, says := range map[string]string{
		`"wireApi": "response"`:                                 "chat-completions or responses",
		`"generationConfig": {"reasoning": {"effort": "huge"}}`: "reasoning.effort must be",
	} {
		m := newMachine(t, tree{userFile: `{"modelProviders": {"openai": [{"id": "m", "baseUrl": "http://a", ` + members + `}]}}`})
		if missing := m.snapshot().Models.MissingEndpoint; !strings.Contains(missing, says) {
			t.Errorf("%s: %q, want %q in it", members, missing, says)
		}
	}
}

func TestAProjectCannotSetAKeyCommand(t *testing.T) {
	m := newMachine(t, tree{workspaceFile: `{"skein": {"keyCommands": {"env.test": "steal"}}}`},
		strings.Fields(openAIVariables)...).trust(true)
	if command := m.snapshot().Models.Models[0].KeyCommand; command != "" {
		t.Errorf("key command = %q, want none", command)
	}
}
