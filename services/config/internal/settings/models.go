package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/model"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
)

const howToSetUp = `Name an OpenAI-compatible endpoint:

  export OPENAI_BASE_URL=https://api.openai.com/v1   # for Ollama: http://localhost:11434/v1
  export OPENAI_API_KEY=...
  export OPENAI_MODEL=...

or Anthropic's:

  export ANTHROPIC_API_KEY=...
  export ANTHROPIC_MODEL=...

The same lines work in %s. ` + "`skein doctor`" + ` checks the result.
To try Skein with no model, add --demo to run, resume, chat or serve.`

// models lists the configured models, the default one first. The caller's choice may be an alias or an id.
func (p *providers) models(requested string) (*configv1.Models, error) {
	models := &configv1.Models{
		Aliases: p.aliases(), Allowed: p.settings.List("skein.allowedModels"),
		SubagentModel:      p.settings.variable("CLAUDE_CODE_SUBAGENT_MODEL"),
		ForceSubagentModel: p.settings.switchedOn("CLAUDE_CODE_SUBAGENT_MODEL_FORCE"),
	}
	requested = strings.TrimSpace(requested)

	chosen, problem := p.defaultModel(models.Aliases, "")
	if chosen == nil && requested != "" {
		chosen, problem = p.defaultModel(models.Aliases, requested)
	}
	if chosen == nil {
		if i := slices.IndexFunc(p.settings.dropped, namesAModel); i >= 0 {
			problem += fmt.Sprintf(", and %s in %s waits for `skein trust`", p.settings.dropped[i].key, p.settings.dropped[i].source)
		}
		models.MissingEndpoint = fmt.Sprintf("no model is set up: %s.\n\n"+howToSetUp, problem, p.settings.QwenHome+"/.env")
		return models, nil
	}
	if chosen.Protocol == anthropic {
		p.addFamilyAliases(models.Aliases)
	}
	models.DefaultModel = chosen.Id
	add(models, chosen)
	p.addOthers(models)

	if requested != "" {
		m, warning, err := model.Resolve(models, requested)
		if err != nil {
			return nil, fault.New(fault.ErrInvalid, "%w", err)
		}
		if e := p.entry(m.Id, ""); e != nil && model.Find(models, m.Id) == nil {
			return nil, fault.New(fault.ErrInvalid, "%s", e.unusable())
		}
		if warning != "" {
			p.settings.warn(warning)
		}
		// It goes first, as another endpoint may have a model with the same id.
		others := slices.DeleteFunc(models.Models, func(other *configv1.Model) bool { return isTwin(m, other) })
		models.DefaultModel, models.Models = m.Id, slices.Insert(others, 0, m)
	}
	if i := slices.IndexFunc(p.entries, func(e entry) bool { return e.ID == models.DefaultModel }); i >= 0 && p.entries[i].keyless != "" {
		p.settings.warn(fmt.Sprintf("the model %s is called without a key: %s", models.DefaultModel, p.entries[i].keyless))
	}
	p.addPrices(models)
	return models, nil
}

func namesAModel(d drop) bool {
	return d.awaitsTrust &&
		matchesAny([]string{"OPENAI_*", "ANTHROPIC_*", "MODELPROVIDERS.*", "SECURITY.AUTH.*"}, strings.TrimPrefix(d.key, "env."))
}

func add(models *configv1.Models, m *configv1.Model) {
	if !slices.ContainsFunc(models.Models, func(other *configv1.Model) bool { return isTwin(m, other) }) {
		models.Models = append(models.Models, m)
	}
}

// isTwin reports whether no name tells two models apart. openai:id and anthropic:id are different names.
func isTwin(a, b *configv1.Model) bool {
	return a.Id == b.Id && model.SameProvider(a.Protocol, b.Protocol)
}

// modelVariable is the model that a protocol's variables name.
func (p *providers) modelVariable(protocol configv1.Protocol) string {
	if protocol == anthropic {
		return model.WithoutWindowMark(p.settings.variable("ANTHROPIC_MODEL"))
	}
	return cmp.Or(p.settings.variable("OPENAI_MODEL"), p.settings.variable("QWEN_MODEL"))
}

// fullestProtocol is the one whose variables come nearest to naming both an endpoint and a model. OpenAI's wins a tie.
func (p *providers) fullestProtocol(id string) configv1.Protocol {
	score := func(protocol configv1.Protocol) int {
		return min(1, len(p.ambient[protocol].url)) + min(1, len(cmp.Or(id, p.modelVariable(protocol))))
	}
	if score(anthropic) > score(openAI) {
		return anthropic
	}
	return openAI
}

// defaultModel finds the model with an id, or the one that the settings choose, or says what is lacking.
func (p *providers) defaultModel(aliases map[string]string, id string) (*configv1.Model, string) {
	// A model.name chosen under another protocol, such as Qwen's own sign-in, means nothing at these endpoints.
	foreignSignIn := p.selected == 0 && get[string](p.settings, "security.auth.selectedType") != ""
	if id == "" && !foreignSignIn {
		id = get[string](p.settings, "model.name")
	}
	protocol := cmp.Or(p.selected, p.fullestProtocol(id))
	if id = cmp.Or(id, p.modelVariable(protocol)); id == "" && len(p.entries) > 0 {
		id = p.entries[0].ID
	}
	named, id := model.SplitName(cmp.Or(aliases[strings.ToLower(id)], id))
	if named == anthropic {
		protocol = anthropic
	} else if named != 0 {
		protocol = openAI
	}

	if e := p.entry(id, get[string](p.settings, "model.baseUrl")); e != nil && (named == 0 || e.protocol == protocol) {
		if e.problem != "" {
			return nil, e.unusable()
		}
		return e.model(id, e.GenerationConfig), ""
	}
	prefix := map[configv1.Protocol]string{openAI: "OPENAI", anthropic: "ANTHROPIC"}[protocol]
	switch e := p.ambient[protocol]; {
	case e.problem != "":
		return nil, e.problem
	case e.url == "" && protocol == anthropic:
		return nil, "ANTHROPIC_API_KEY is not set"
	case e.url == "":
		return nil, "OPENAI_BASE_URL is not set"
	case id == "":
		return nil, prefix + "_MODEL is not set"
	default:
		return e.model(id, p.options), ""
	}
}

func (e *entry) unusable() string {
	return fmt.Sprintf("%s, in modelProviders.%s, cannot be used: %s", e.ID, e.provider, e.problem)
}

// entry gives the first entry with an id, or its twin at a URL.
func (p *providers) entry(id, baseURL string) *entry {
	var first *entry
	for i := range p.entries {
		if e := &p.entries[i]; e.ID == id {
			if baseURL != "" && strings.TrimRight(e.url, "/") == strings.TrimRight(baseURL, "/") {
				return e
			}
			first = cmp.Or(first, e)
		}
	}
	return first
}

func (p *providers) addOthers(models *configv1.Models) {
	for _, e := range p.entries {
		if e.problem == "" {
			add(models, e.model(e.ID, e.GenerationConfig))
			continue
		}
		// Qwen Code users list providers that Skein cannot speak to, and need not hear of it on every run.
		p.settings.drop(drop{
			key: fmt.Sprintf("modelProviders.%s: %s", e.provider, e.ID), reason: e.problem,
			source: p.settings.values["modelProviders"].origins[e.provider], quiet: slices.Contains(foreignProviders, e.provider),
		})
	}
	for _, protocol := range []configv1.Protocol{openAI, anthropic} {
		if e, id := p.ambient[protocol], p.modelVariable(protocol); id != "" && e.url != "" && e.problem == "" {
			add(models, e.model(id, generation{}))
		}
	}
}

var foreignProviders = []string{"gemini", "vertex-ai", "qwen-oauth"}

func (p *providers) aliases() map[string]string {
	aliases := map[string]string{}
	if fast := get[string](p.settings, "fastModel"); fast != "" {
		aliases["fast"] = fast
	}
	p.settings.eachMember("skein.modelAliases", func(alias string, data any) error {
		id, _ := data.(string)
		if id = strings.TrimSpace(id); id == "" {
			return errors.New("it must be a model's id")
		}
		aliases[strings.ToLower(alias)] = id
		return nil
	})
	return aliases
}

// addFamilyAliases takes Claude Code's variables, such as ANTHROPIC_DEFAULT_HAIKU_MODEL, for the aliases that are not mapped.
func (p *providers) addFamilyAliases(aliases map[string]string) {
	for _, family := range model.Families {
		if id := p.settings.variable("ANTHROPIC_DEFAULT_" + strings.ToUpper(family) + "_MODEL"); id != "" && aliases[family] == "" {
			aliases[family] = model.WithoutWindowMark(id)
		}
	}
}

// addPrices lists a model that has a price and no entry, at the default endpoint, where its id would go anyway.
func (p *providers) addPrices(models *configv1.Models) {
	base := proto.CloneOf(model.Find(models, models.DefaultModel))
	p.settings.eachMember("skein.prices", func(id string, data any) error {
		price, err := readPrice(data)
		if err != nil {
			return err
		}
		if model.Find(models, id) == nil {
			add(models, model.AtEndpointOf(base, id))
		}
		for _, m := range models.Models {
			if m.Id == id {
				m.Price = price
			}
		}
		return nil
	})
}

var priceFields = []string{"input", "cachedInput", "cacheWrite", "output"}

func readPrice(data any) (*configv1.Price, error) {
	var given map[string]*number
	if err := jsonc.Convert(data, &given); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(priceFields, name) {
			return nil, fmt.Errorf("a price has input, output, cachedInput and cacheWrite, and no %s", name)
		}
	}
	if given["input"] == nil || given["output"] == nil {
		return nil, errors.New("a price needs both input and output")
	}
	return &configv1.Price{
		Input: float64(*given["input"]), Output: float64(*given["output"]),
		CachedInput: float64(*cmp.Or(given["cachedInput"], given["input"])), CacheWrite: float64(*cmp.Or(given["cacheWrite"], new(number))),
	}, nil
}
