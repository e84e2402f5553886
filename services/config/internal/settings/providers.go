package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

const (
	openAI    = configv1.Protocol_PROTOCOL_OPENAI
	anthropic = configv1.Protocol_PROTOCOL_ANTHROPIC
)

func protocolNamed(name string) configv1.Protocol {
	return map[string]configv1.Protocol{"openai": openAI, "anthropic": anthropic}[strings.ToLower(name)]
}

// endpoint is a URL with the credentials that were given for it. They travel together,
// so that a key reaches no other host.
type endpoint struct {
	protocol configv1.Protocol
	url      string
	key      string
	// bearer is ANTHROPIC_AUTH_TOKEN.
	bearer string
	// problem says why the endpoint cannot be used.
	problem string
}

// entry is one model of modelProviders.
type entry struct {
	ID               string     `json:"id"`
	BaseURL          string     `json:"baseUrl"`
	EnvKey           string     `json:"envKey"`
	GenerationConfig generation `json:"generationConfig"`

	endpoint
	provider string
	// keyless says why the model has no key, if it seems to need one.
	keyless string
}

type generation struct {
	ContextWindowSize number                     `json:"contextWindowSize"`
	SamplingParams    map[string]json.RawMessage `json:"samplingParams"`
	ExtraBody         map[string]json.RawMessage `json:"extra_body"`
	CustomHeaders     map[string]string          `json:"customHeaders"`
}

// providers is every endpoint that the settings and variables name.
type providers struct {
	// selected is security.auth.selectedType, if Skein speaks it.
	selected configv1.Protocol
	// ambient has the endpoints of OPENAI_*, ANTHROPIC_* and security.auth.
	ambient map[configv1.Protocol]endpoint
	// options apply to the ambient endpoint of the default model.
	options generation
	entries []entry

	keyVariables []string
	secrets      []string
}

func (s *Settings) variable(name string) string { return strings.TrimSpace(s.env.get(name)) }

func (s *Settings) readProviders() *providers {
	p := &providers{selected: protocolNamed(get[string](s, "security.auth.selectedType"))}
	p.ambient = map[configv1.Protocol]endpoint{
		openAI:    s.ambient(p, endpoint{protocol: openAI, key: s.variable("OPENAI_API_KEY")}, "OPENAI_BASE_URL"),
		anthropic: s.ambient(p, endpoint{protocol: anthropic, key: s.variable("ANTHROPIC_API_KEY"), bearer: s.variable("ANTHROPIC_AUTH_TOKEN")}, "ANTHROPIC_BASE_URL"),
	}
	p.secrets = append(p.secrets, get[string](s, "security.auth.apiKey"))
	if v := s.values["model.generationConfig"]; v != nil {
		if err := jsonc.Convert(v.data, &p.options); err != nil {
			s.Ignore("model.generationConfig", v.sources[len(v.sources)-1], err.Error())
		}
		p.noteHeaders(p.options.CustomHeaders)
	}
	s.eachMember("modelProviders", func(provider string, data any) error { return s.readProvider(p, provider, data) })
	// Of two entries with one id, the selected protocol's comes first.
	slices.SortStableFunc(p.entries, func(a, b entry) int { return cmp.Compare(p.rank(a.protocol), p.rank(b.protocol)) })
	return p
}

func (p *providers) rank(protocol configv1.Protocol) int {
	return slices.Index([]configv1.Protocol{cmp.Or(p.selected, openAI), openAI, anthropic, 0}, protocol)
}

func (p *providers) noteHeaders(headers map[string]string) {
	for name, value := range headers {
		if secretName(name) {
			p.secrets = append(p.secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
}

// ambient completes the endpoint that a protocol's variables describe. Many providers speak OpenAI's protocol and
// their keys all go by OPENAI_API_KEY, so that protocol has no default URL.
func (s *Settings) ambient(p *providers, e endpoint, urlVariable string) endpoint {
	e.url = s.variable(urlVariable)
	origin := urlVariable
	if e.protocol == cmp.Or(p.selected, openAI) {
		storedURL, storedKey := get[string](s, "security.auth.baseUrl"), get[string](s, "security.auth.apiKey")
		switch {
		case e.url == "" && storedURL != "":
			e.url, e.key, origin = storedURL, cmp.Or(storedKey, e.key), "security.auth.baseUrl"
			if storedKey != "" {
				e.bearer = ""
			}
		case storedURL == "" || sameOrigin(storedURL, e.url):
			e.key = cmp.Or(e.key, storedKey)
		}
	}
	if e.protocol == anthropic && e.url == "" && e.key+e.bearer != "" {
		e.url = anthropicURL
	}
	if e.url != "" {
		e.problem = checkURL(origin, e.url)
	}
	return e
}

const anthropicURL = "https://api.anthropic.com"

func (s *Settings) readProvider(p *providers, provider string, data any) error {
	declared, _ := get[map[string]any](s, "providerProtocol")[provider].(string)
	if wrapped, ok := data.(map[string]any); ok {
		inside, _ := wrapped["protocol"].(string)
		declared, data = cmp.Or(declared, inside), wrapped["models"]
	}
	items, ok := data.([]any)
	if !ok {
		return errors.New("it must be a list of models")
	}
	var errs []error
	for i, item := range items {
		e := entry{provider: provider}
		err := jsonc.Convert(item, &e)
		if e.ID = strings.TrimSpace(e.ID); e.ID == "" {
			errs = append(errs, fmt.Errorf("entry %d has no id", i+1))
			continue
		}
		e.protocol = protocolNamed(cmp.Or(declared, provider))
		s.connect(p, &e)
		// A faulty entry stays listed, so that choosing it gives its fault.
		if err != nil {
			e.problem = err.Error()
		}
		p.entries = append(p.entries, e)
		p.keyVariables = append(p.keyVariables, e.EnvKey)
		p.noteHeaders(e.GenerationConfig.CustomHeaders)
	}
	return errors.Join(errs...)
}

// connect gives an entry its URL and key. It borrows the ambient key only for the ambient host.
func (s *Settings) connect(p *providers, e *entry) {
	if e.protocol == 0 {
		e.problem = fmt.Sprintf("Skein speaks the openai and anthropic protocols; if %s is one of them, say so in providerProtocol.%[1]s", e.provider)
		return
	}
	ambient := p.ambient[e.protocol]
	e.url = cmp.Or(strings.TrimSpace(e.BaseURL), ambient.url)
	if e.url == "" && strings.EqualFold(e.provider, "anthropic") {
		e.url = anthropicURL
	}
	e.problem = checkURL("its baseUrl", e.url)
	switch e.key = s.variable(e.EnvKey); {
	case e.key != "":
	case e.EnvKey != "" && (e.BaseURL == "" || !sameOrigin(e.url, ambient.url)):
		e.keyless = "its envKey names a variable that is not set: " + maskUnlessName(e.EnvKey)
	case sameOrigin(e.url, ambient.url):
		e.key, e.bearer = ambient.key, ambient.bearer
	case ambient.key != "" && !isLoopback(e.url) && len(e.GenerationConfig.CustomHeaders) == 0:
		e.keyless = "it has no envKey, and the default key is not for its host"
	}
}

func checkURL(what, written string) string {
	if written == "" {
		return what + " is missing"
	}
	if u, err := url.Parse(written); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Sprintf("%s must start with http:// or https://, and is %q", what, MaskURL(written))
	}
	return ""
}

func sameOrigin(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Host != "" && first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}

func isLoopback(written string) bool {
	u, err := url.Parse(written)
	return err == nil && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())
}

// model describes a model at this endpoint.
func (e endpoint) model(id string, options generation) *configv1.Model {
	m := &configv1.Model{
		Id: id, Protocol: e.protocol, BaseUrl: strings.TrimRight(e.url, "/"), ApiKey: e.key,
		ContextWindow: int64(options.ContextWindowSize), Headers: map[string]string{},
	}
	if e.bearer != "" {
		m.ApiKey, m.Headers["Authorization"] = "", "Bearer "+e.bearer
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
	return m
}
