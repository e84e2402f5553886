package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model/internal/responses"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Families are Claude's, whose names scripts use as aliases.
var Families = []string{"sonnet", "opus", "haiku", "fable"}

// Resolve finds the model that a script, an agent type or a user asked for: an alias,
// a configured model or a literal id, which may name its protocol, as in openai:gpt-5. "" is the default model.
func Resolve(models *configv1.Models, requested string) (m *configv1.Model, warning string, err error) {
	standard := Find(models, models.GetDefaultModel())
	if standard == nil {
		const advice = "no model is set up: set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL"
		return nil, "", errors.New(cmp.Or(models.GetMissingEndpoint(), advice))
	}

	if requested = strings.TrimSpace(requested); Find(models, requested) == nil {
		requested = WithoutWindowMark(requested)
	}
	id := requested
	alias := strings.ToLower(id)
	switch target := models.GetAliases()[alias]; {
	case target != "":
		id = target
	case id == "", alias == "inherit":
		id = standard.Id
	case (alias == "fast" || slices.Contains(Families, alias)) && Find(models, id) == nil:
		id = standard.Id
		warning = fmt.Sprintf("the model alias %q is not mapped, so %s is used; map it under skein.modelAliases", alias, id)
	}

	if m, err = locate(models, standard, id); err != nil {
		return nil, "", err
	}
	if allowed := models.GetAllowed(); len(allowed) > 0 && !slices.Contains(allowed, m.Id) {
		return nil, "", fmt.Errorf("the model %q is not allowed; the settings allow %s", m.Id, strings.Join(allowed, ", "))
	}
	// A script that was written for Claude Code may name a Claude that this endpoint lacks.
	if family := familyOf(id); family != "" && id == requested && Find(models, id) == nil {
		if fallback, _, err := Resolve(models, family); err == nil && fallback.Id != id {
			m.Fallback = fallback
		}
	}
	return m, warning, nil
}

// WithoutWindowMark drops the [1m] with which Claude Code's users ask for a long context. It is no part of an id.
func WithoutWindowMark(name string) string { return strings.TrimSuffix(name, "[1m]") }

// ResolveSubagent is Resolve for a subagent, which may have a default model of its own.
func ResolveSubagent(models *configv1.Models, requested string) (m *configv1.Model, warning string, err error) {
	if strings.TrimSpace(requested) == "" || models.GetForceSubagentModel() {
		requested = models.GetSubagentModel()
	}
	return Resolve(models, requested)
}

// locate puts an id that has no entry at the default endpoint, or at the first one that speaks the protocol that it names.
func locate(models *configv1.Models, standard *configv1.Model, name string) (*configv1.Model, error) {
	if m := Find(models, name); m != nil {
		return m, nil
	}
	protocol, id := SplitName(name)
	if protocol == 0 {
		return AtEndpointOf(standard, id), nil
	}
	var first *configv1.Model
	for _, m := range slices.Concat([]*configv1.Model{standard}, models.GetModels()) {
		if SameProvider(m.Protocol, protocol) {
			if m.Id == id {
				return m, nil
			}
			first = cmp.Or(first, m)
		}
	}
	if first == nil {
		return nil, fmt.Errorf("the model %q needs an endpoint of that protocol, and none is set up", name)
	}
	m := AtEndpointOf(first, id)
	if protocol == configv1.Protocol_PROTOCOL_RESPONSES {
		m.Protocol = protocol
	}
	return m, nil
}

// ProtocolNamed reads a protocol's name as Qwen Code writes it. It gives 0 for one that Skein does not speak.
func ProtocolNamed(name string) configv1.Protocol {
	switch strings.ToLower(name) {
	case "openai":
		return configv1.Protocol_PROTOCOL_OPENAI
	case "openai-responses":
		return configv1.Protocol_PROTOCOL_RESPONSES
	case "anthropic":
		return configv1.Protocol_PROTOCOL_ANTHROPIC
	}
	return 0
}

// SplitName takes the protocol off a name such as openai:gpt-5. Any other colon, as in qwen3:8b, is part of the id.
func SplitName(name string) (configv1.Protocol, string) {
	if prefix, id, _ := strings.Cut(name, ":"); id != "" && ProtocolNamed(prefix) != 0 {
		return ProtocolNamed(prefix), id
	}
	return 0, name
}

// SameProvider reports whether two protocols are both Anthropic's, or both OpenAI's.
func SameProvider(a, b configv1.Protocol) bool {
	return (a == configv1.Protocol_PROTOCOL_ANTHROPIC) == (b == configv1.Protocol_PROTOCOL_ANTHROPIC)
}

// OpenAIProtocolAt chooses between OpenAI's two protocols by a base URL: its route if it ends in one, or else its host.
func OpenAIProtocolAt(baseURL string) configv1.Protocol {
	base := baseOf(&configv1.Model{BaseUrl: baseURL})
	// Azure's older APIs have no Responses route.
	olderAzure := strings.Contains(base.Path, "/deployments/") || base.Path == "/models"
	onlyChat := olderAzure || strings.HasSuffix(base.Path, "/chat/completions")
	if strings.HasSuffix(base.Path, "/responses") || responses.IsNative(base) && !onlyChat {
		return configv1.Protocol_PROTOCOL_RESPONSES
	}
	return configv1.Protocol_PROTOCOL_OPENAI
}

func familyOf(id string) string {
	if id = strings.ToLower(id); strings.HasPrefix(id, "claude-") {
		if i := slices.IndexFunc(Families, func(family string) bool { return strings.Contains(id, family) }); i >= 0 {
			return Families[i]
		}
	}
	return ""
}

// AtEndpointOf is a model with no entry of its own. The other model's window, price and sampling parameters say nothing about it.
func AtEndpointOf(other *configv1.Model, id string) *configv1.Model {
	return AddKnownFacts(&configv1.Model{
		Id: id, Protocol: other.Protocol, BaseUrl: other.BaseUrl,
		ApiKey: other.ApiKey, KeyCommand: other.KeyCommand, Headers: other.Headers,
	})
}

// Key tells apart the models that one set of settings resolves to, as two endpoints may have the same id.
func Key(m *configv1.Model) string {
	return m.Protocol.String() + " " + m.BaseUrl + " " + m.Id + " " + m.Fallback.GetId()
}

// Find gives the first configured model with an id, or nil.
func Find(models *configv1.Models, id string) *configv1.Model {
	for _, m := range models.GetModels() {
		if m.Id == id && id != "" {
			return m
		}
	}
	return nil
}
