package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Resolve finds the model that a script, an agent type or a user asked for: an
// alias, a configured model or a literal id. "" is the default model.
func Resolve(models *configv1.Models, requested string) (m *configv1.Model, warning string, err error) {
	fallback := Find(models, models.GetDefaultModel())
	if fallback == nil {
		if message := models.GetMissingEndpoint(); message != "" {
			return nil, "", errors.New(message)
		}
		return nil, "", errors.New("no model is set up: set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL")
	}

	id := strings.TrimSpace(requested)
	alias := strings.ToLower(id)
	switch target := models.GetAliases()[alias]; {
	case target != "":
		id = target
	case id == "", alias == "inherit":
		id = fallback.Id
	case isTierAlias(alias) && Find(models, id) == nil:
		id = fallback.Id
		warning = fmt.Sprintf("the model alias %q is not mapped, so %s is used; map it under skein.modelAliases", alias, id)
	}

	if allowed := models.GetAllowed(); len(allowed) > 0 && !slices.Contains(allowed, id) {
		return nil, "", fmt.Errorf("the model %q is not allowed; the settings allow %s", id, strings.Join(allowed, ", "))
	}
	if m := Find(models, id); m != nil {
		return m, warning, nil
	}
	return AtEndpointOf(fallback, id), warning, nil
}

// AtEndpointOf is a model with no entry of its own. The other model's window, price and sampling parameters say nothing about it.
func AtEndpointOf(other *configv1.Model, id string) *configv1.Model {
	return &configv1.Model{Id: id, Protocol: other.Protocol, BaseUrl: other.BaseUrl, ApiKey: other.ApiKey, Headers: other.Headers}
}

func isTierAlias(name string) bool {
	return slices.Contains([]string{"sonnet", "opus", "haiku", "fable", "fast"}, name)
}

// Find gives the configured model with an id, or nil.
func Find(models *configv1.Models, id string) *configv1.Model {
	for _, m := range models.GetModels() {
		if m.Id == id && id != "" {
			return m
		}
	}
	return nil
}
