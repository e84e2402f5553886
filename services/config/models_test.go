package config_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const openAIVariables = "OPENAI_BASE_URL=http://env.test/v1/ OPENAI_API_KEY=env-key OPENAI_MODEL=env-model "

func TestWhichKeyGoesToWhichEndpoint(t *testing.T) {
	for name, c := range map[string]struct {
		settings, variables, flag string
		// want has "id url key" for each model, the default one first.
		want []string
	}{
		"three variables": {variables: openAIVariables, want: []string{"env-model http://env.test/v1 env-key"}},
		"the caller's model": {
			variables: "OPENAI_BASE_URL=http://env.test", flag: "mine", want: []string{"mine http://env.test "},
		},
		"the caller's alias": {
			settings: `{"skein": {"modelAliases": {"opus": "big"}}}`, variables: openAIVariables, flag: "Opus",
			want: []string{"big http://env.test/v1 env-key", "env-model http://env.test/v1 env-key"},
		},
		"Anthropic alone": {
			variables: "OPENAI_API_KEY=stray ANTHROPIC_API_KEY=a ANTHROPIC_MODEL=claude",
			want:      []string{"claude https://api.anthropic.com a"},
		},
		"both protocols": {
			settings:  `{"security": {"auth": {"selectedType": "anthropic"}}}`,
			variables: openAIVariables + "ANTHROPIC_API_KEY=a ANTHROPIC_MODEL=claude",
			want:      []string{"claude https://api.anthropic.com a", "env-model http://env.test/v1 env-key"},
		},
		"entries borrow the key on its own host only": {
			settings: `{"model": {"name": "own"}, "providerProtocol": {"lab": "openai"}, "modelProviders": {
				"lab": [{"id": "own", "baseUrl": "http://lab.test", "envKey": "LAB"},
					{"id": "unset", "baseUrl": "http://lab.test", "envKey": "NONE"}],
				"openai": [{"id": "same", "baseUrl": "http://ENV.test/v2"}, {"id": "port", "baseUrl": "http://env.test:81"},
					{"id": "bare"}],
				"gemini": [{"id": "foreign"}]}}`,
			variables: openAIVariables + "LAB=lab-key",
			want: []string{
				"own http://lab.test lab-key", "unset http://lab.test ", "same http://ENV.test/v2 env-key",
				"port http://env.test:81 ", "bare http://env.test/v1 env-key", "env-model http://env.test/v1 env-key",
			},
		},
		"twins": {
			settings: `{"model": {"name": "m", "baseUrl": "http://b.test/"}, "modelProviders": {"openai": [
				{"id": "m", "baseUrl": "http://a.test", "envKey": "A"}, {"id": "m", "baseUrl": "http://b.test", "envKey": "B"}]}}`,
			variables: "A=a B=b", want: []string{"m http://b.test b"},
		},
		"the stored key stays with the stored URL": {
			settings:  `{"security": {"auth": {"baseUrl": "http://stored.test", "apiKey": "stored"}}}`,
			variables: "OPENAI_API_KEY=env-key QWEN_MODEL=m", want: []string{"m http://stored.test stored"},
		},
		"and does not follow the variable": {
			settings:  `{"security": {"auth": {"baseUrl": "http://stored.test", "apiKey": "stored"}}}`,
			variables: "OPENAI_BASE_URL=http://env.test OPENAI_MODEL=m", want: []string{"m http://env.test "},
		},
		"a model chosen under another sign-in": {
			settings:  `{"security": {"auth": {"selectedType": "qwen-oauth"}}, "model": {"name": "coder-model"}}`,
			variables: openAIVariables, want: []string{"env-model http://env.test/v1 env-key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, tree{userFile: c.settings}, strings.Fields(c.variables)...)
			response, err := m.GetSnapshot(t.Context(), &configv1.GetSnapshotRequest{Workspace: m.workspace, Model: c.flag})
			m.check(err)
			var got []string
			for _, model := range response.Snapshot.Models.Models {
				line := fmt.Sprintf("%s %s %s", model.Id, model.BaseUrl, model.ApiKey)
				if got = append(got, line); model.Id == response.Snapshot.Models.DefaultModel {
					got = append([]string{line}, got[:len(got)-1]...)
				}
			}
			wantList(t, got, c.want...)
		})
	}
}

func TestAMissingEndpointSaysWhatIsLacking(t *testing.T) {
	for _, c := range []struct{ settings, variables, lacking string }{
		{"", "", "OPENAI_BASE_URL is not set"},
		{"", "OPENAI_API_KEY=k OPENAI_MODEL=m", "OPENAI_BASE_URL is not set"},
		{"", "OPENAI_BASE_URL=http://a.test", "OPENAI_MODEL is not set"},
		{"", "ANTHROPIC_API_KEY=k", "ANTHROPIC_MODEL is not set"},
		{"", "OPENAI_BASE_URL=localhost:8000 OPENAI_MODEL=m", "OPENAI_BASE_URL must start with http"},
		{`{"model": {"name": "g"}, "modelProviders": {"gemini": [{"id": "g"}]}}`, openAIVariables, "modelProviders.gemini, cannot be used"},
	} {
		got := newMachine(t, tree{userFile: c.settings}, strings.Fields(c.variables)...).snapshot().Models
		wantLines(t, []string{got.MissingEndpoint}, c.lacking, "export OPENAI_BASE_URL=")
		if got.DefaultModel != "" {
			t.Errorf("%+v: default model = %s", c, got.DefaultModel)
		}
	}
}

func TestAMissingEndpointPointsToTheUntrustedOne(t *testing.T) {
	got := newMachine(t, tree{"project/.env": "OPENAI_BASE_URL=http://a.test"}).snapshot().Models
	wantLines(t, []string{got.MissingEndpoint}, "OPENAI_BASE_URL in .*project/.env waits for `skein trust`")
}

func TestModelOptionsAndPrices(t *testing.T) {
	m := newMachine(t, tree{userFile: `{
		"modelProviders": {"anthropic": [{"id": "claude", "generationConfig": {
			"contextWindowSize": "200000", "samplingParams": {"max_tokens": 900.0, "temperature": 0.20},
				"extra_body": {"top_k": 5}, "customHeaders": {"X-Team": "a"}}}]},
		"skein": {"allowedModels": ["claude"], "prices": {"claude": {"input": "3", "output": 15}, "other": {"inptu": 1}}}}`,
	}, "ANTHROPIC_AUTH_TOKEN=token", "ANTHROPIC_BASE_URL=http://proxy.test")
	got := m.snapshot()
	want := &configv1.Model{
		Id: "claude", Protocol: configv1.Protocol_PROTOCOL_ANTHROPIC, BaseUrl: "http://proxy.test",
		Headers: map[string]string{"Authorization": "Bearer token", "X-Team": "a"}, ContextWindow: 200000, MaxOutputTokens: 900,
		ExtraBodyJson: `{"temperature":0.20,"top_k":5}`, Price: &configv1.Price{Input: 3, CachedInput: 3, Output: 15},
	}
	if len(got.Models.Models) != 1 || !proto.Equal(got.Models.Models[0], want) {
		t.Errorf("models = %v", got.Models)
	}
	wantLines(t, got.Warnings, "skein.prices.other .* inptu")

	_, err := m.GetSnapshot(t.Context(), &configv1.GetSnapshotRequest{Workspace: m.workspace, Model: "dear"})
	wantError(t, err, codes.InvalidArgument, `"dear" is not allowed`)
}
