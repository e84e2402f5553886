package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// generation is a generationConfig.
type generation struct {
	ContextWindowSize number                     `json:"contextWindowSize"`
	SamplingParams    map[string]json.RawMessage `json:"samplingParams"`
	ExtraBody         map[string]json.RawMessage `json:"extra_body"`
	CustomHeaders     map[string]string          `json:"customHeaders"`
	Reasoning         reasoning                  `json:"reasoning"`
}

// reasoning is written as an object, or as false for none.
type reasoning struct {
	Effort string `json:"effort"`
	Budget number `json:"budget_tokens"`
}

var reasoningEfforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

func (r *reasoning) UnmarshalJSON(data []byte) error {
	type fields reasoning
	var read fields
	switch written := string(data); {
	case written == "false":
		read.Effort = "none"
	case written != "true" && json.Unmarshal(data, &read) != nil:
		return fmt.Errorf(`reasoning must be false or like {"effort": "high"}, and is %.60s`, data)
	}
	if read.Effort = strings.ToLower(strings.TrimSpace(read.Effort)); read.Effort != "" && !slices.Contains(reasoningEfforts, read.Effort) {
		return fmt.Errorf("reasoning.effort must be one of %s", strings.Join(reasoningEfforts, ", "))
	}
	*r = reasoning(read)
	return nil
}

// model describes a model at this endpoint.
func (e endpoint) model(id string, options generation) *configv1.Model {
	m := &configv1.Model{
		Id: id, Protocol: e.protocol, BaseUrl: strings.TrimRight(e.url, "/"), Headers: map[string]string{},
		ContextWindow: int64(options.ContextWindowSize), Effort: options.Reasoning.Effort, ThinkingBudget: int64(options.Reasoning.Budget),
	}
	if e.protocol == openAI {
		m.Protocol = cmp.Or(e.api, model.OpenAIProtocolAt(e.url))
	}
	switch {
	case e.keyCommand != "":
		m.KeyCommand = e.keyCommand
	case e.bearer != "":
		m.Headers["Authorization"] = "Bearer " + e.bearer
	default:
		m.ApiKey = e.key
	}
	maps.Copy(m.Headers, options.CustomHeaders)

	body := map[string]json.RawMessage{}
	maps.Copy(body, options.SamplingParams)
	var most number
	if json.Unmarshal(body["max_tokens"], &most) == nil {
		m.MaxOutputTokens = int64(most)
		delete(body, "max_tokens")
	}
	maps.Copy(body, options.ExtraBody)
	if len(body) > 0 {
		m.ExtraBodyJson = plaintext.JSON(body)
	}
	return model.AddKnownFacts(m)
}
