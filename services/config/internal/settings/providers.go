package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

const (
	openAI    = configv1.Protocol_PROTOCOL_OPENAI
	anthropic = configv1.Protocol_PROTOCOL_ANTHROPIC
	responses = configv1.Protocol_PROTOCOL_RESPONSES
)

// protocolNamed gives openAI for both of OpenAI's protocols, which share their variables. api is set if the name chooses one.
func protocolNamed(name string) (protocol, api configv1.Protocol) {
	if protocol = model.ProtocolNamed(name); protocol == responses {
		return openAI, responses
	}
	return protocol, 0
}

// endpoint is a URL with the credentials that were given for it. They travel together,
// so that a key reaches no other host.
type endpoint struct {
	protocol configv1.Protocol
	// api is the one of OpenAI's two protocols that the settings choose; if 0, the URL decides.
	api configv1.Protocol
	url string
	key string
	// keyCommand is the one for the URL's host.
	keyCommand string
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
	WireAPI          string     `json:"wireApi"`
	GenerationConfig generation `json:"generationConfig"`

	endpoint
	provider string
	// keyless says why the model has no key, if it seems to need one.
	keyless string
}

// providers is every endpoint that the settings and variables name, and finds the models at them.
type providers struct {
	settings *Settings
	// selected is security.auth.selectedType, if Skein speaks it.
	selected configv1.Protocol
	// ambient has the endpoints of OPENAI_*, ANTHROPIC_* and security.auth.
	ambient map[configv1.Protocol]endpoint
	// options apply to the ambient endpoint of the default model.
	options generation
	entries []entry
	// keyCommands are by host, in lower case.
	keyCommands map[string]string

	keyVariables []string
	secrets      []string
}

func (s *Settings) variable(name string) string { return strings.TrimSpace(s.env.get(name)) }

func (s *Settings) readProviders() *providers {
	selected, api := protocolNamed(get[string](s, "security.auth.selectedType"))
	p := &providers{settings: s, selected: selected}
	p.keyCommands = p.readKeyCommands()
	p.ambient = map[configv1.Protocol]endpoint{
		openAI: p.completeAmbient(endpoint{protocol: openAI, api: api, key: s.variable("OPENAI_API_KEY")}, "OPENAI_BASE_URL"),
		anthropic: p.completeAmbient(endpoint{
			protocol: anthropic, key: s.variable("ANTHROPIC_API_KEY"), bearer: s.variable("ANTHROPIC_AUTH_TOKEN"),
		}, "ANTHROPIC_BASE_URL"),
	}
	p.secrets = append(p.secrets, get[string](s, "security.auth.apiKey"))
	if v := s.values["model.generationConfig"]; v != nil {
		if err := jsonc.Convert(v.data, &p.options); err != nil {
			s.Ignore("model.generationConfig", v.sources[len(v.sources)-1], err.Error())
		}
		p.noteHeaders(p.options.CustomHeaders)
	}
	s.eachMember("modelProviders", func(provider string, data any) error { return p.readProvider(provider, data) })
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

// completeAmbient completes the endpoint that a protocol's variables describe. Many providers speak OpenAI's protocol and
// their keys all go by OPENAI_API_KEY, so that protocol has no default URL.
func (p *providers) completeAmbient(e endpoint, urlVariable string) endpoint {
	e.url = p.settings.variable(urlVariable)
	origin := urlVariable
	if e.protocol == cmp.Or(p.selected, openAI) {
		storedURL, storedKey := get[string](p.settings, "security.auth.baseUrl"), get[string](p.settings, "security.auth.apiKey")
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
	if e.protocol == anthropic && e.url == "" && e.key+e.bearer+p.keyCommand(anthropicURL) != "" {
		e.url = anthropicURL
	}
	if e.url != "" {
		e.problem, e.keyCommand = checkURL(origin, e.url), p.keyCommand(e.url)
	}
	return e
}

const anthropicURL = "https://api.anthropic.com"

func (p *providers) readProvider(provider string, data any) error {
	declared, _ := get[map[string]any](p.settings, "providerProtocol")[provider].(string)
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
		// A fault may have ended the decoding before the id.
		if members, ok := item.(map[string]any); ok && e.ID == "" {
			e.ID, _ = members["id"].(string)
		}
		if e.ID = strings.TrimSpace(e.ID); e.ID == "" {
			errs = append(errs, fmt.Errorf("entry %d has no id", i+1))
			continue
		}
		e.protocol, e.api = protocolNamed(cmp.Or(declared, provider))
		p.connect(&e)
		err = cmp.Or(err, e.readWireAPI())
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

func (e *entry) readWireAPI() error {
	name := strings.ToLower(strings.TrimSpace(e.WireAPI))
	switch api := map[string]configv1.Protocol{"chat-completions": openAI, "responses": responses}[name]; {
	case name == "", e.protocol == 0:
	case e.protocol != openAI:
		return errors.New("wireApi is only for the openai protocol")
	case api == 0:
		return fmt.Errorf("its wireApi must be chat-completions or responses, and is %q", e.WireAPI)
	default:
		e.api = api
	}
	return nil
}

// readKeyCommands gives them by host, so that a cloud's token never follows a changed base URL to another provider.
func (p *providers) readKeyCommands() map[string]string {
	commands := map[string]string{}
	p.settings.eachMember("skein.keyCommands", func(host string, data any) error {
		command, _ := data.(string)
		if strings.TrimSpace(command) == "" {
			return errors.New("it must be a shell command")
		}
		if address, err := url.Parse(host); err == nil && address.Host != "" {
			host = address.Host
		}
		commands[strings.ToLower(strings.TrimSpace(host))] = command
		return nil
	})
	return commands
}

func (p *providers) keyCommand(baseURL string) string {
	address, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	return p.keyCommands[strings.ToLower(address.Host)]
}

// connect gives an entry its URL and key. It borrows the ambient key only for the ambient host.
func (p *providers) connect(e *entry) {
	if e.protocol == 0 {
		e.problem = fmt.Sprintf("Skein speaks the openai and anthropic protocols; if %s is one of them, say so in providerProtocol.%[1]s",
			e.provider)
		return
	}
	ambient := p.ambient[e.protocol]
	e.url = cmp.Or(strings.TrimSpace(e.BaseURL), ambient.url)
	if e.url == "" && strings.EqualFold(e.provider, "anthropic") {
		e.url = anthropicURL
	}
	e.problem, e.keyCommand = checkURL("its baseUrl", e.url), p.keyCommand(e.url)
	switch e.key = p.settings.variable(e.EnvKey); {
	case e.key != "", e.keyCommand != "":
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
	return firstErr == nil && secondErr == nil && first.Host != "" && first.Scheme == second.Scheme &&
		strings.EqualFold(first.Host, second.Host)
}

func isLoopback(written string) bool {
	u, err := url.Parse(written)
	return err == nil && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())
}
