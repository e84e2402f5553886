package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
)

type kind string

const (
	boolean kind = "boolean"
	integer kind = "integer"
	// An amount is above 0, and may have a fraction.
	amount kind = "number"
	text   kind = "string"
	list   kind = "list"
	// An object is merged by member: the strongest scope that has a member gives all of it.
	object kind = "object"
)

// reach says what a workspace's file may do with a key.
type reach int

const (
	whenTrusted reach = iota
	always
	never
	// tightenOnly admits only a value that is stricter than the one in force without the workspace.
	tightenOnly
	// lowestWins is for a ceiling: any file can lower it, and none can raise it.
	lowestWins
)

// key is a setting that Skein reads. Files are read key by key, never merged as trees,
// so no shape of one file can erase what another says.
type key struct {
	name     string
	kind     kind
	fallback any
	choices  []string
	reach    reach
	// union joins the lists of all scopes.
	union bool
	// guard makes a bad value an error, because ignoring it would allow more than its author meant to.
	guard bool
	// rules marks a list of permission rules.
	rules bool
	// strictness ranks the values of a tighten-only key; nil is unset.
	strictness func(value any) int
	about      string
}

var keys = []key{
	{
		name: "tools.workflowsEnabled", kind: boolean, fallback: false, reach: never, guard: true,
		about: "Gives the model the workflow tool and the slash commands. If a file says false, no workflow runs at all",
	},
	{
		name: "tools.workflowNameOnly", kind: boolean, fallback: false, reach: tightenOnly, strictness: lockStrictness, guard: true,
		about: "The lock: a model may run saved workflows by name, and no others",
	},
	{
		name: "tools.workflowSizeGuideline", kind: text, fallback: "medium",
		choices: []string{"small", "medium", "large", "unrestricted"},
		about:   "How many agents the model is advised to plan for: 5, 15, 50 or any number",
	},
	{
		name: "tools.approvalMode", kind: text, fallback: rules.ModeDefault,
		choices: []string{rules.ModePlan, rules.ModeDefault, rules.ModeAutoEdit, rules.ModeYolo}, guard: true,
		about: "What runs without asking",
	},
	{name: "tools.todoWrite.enabled", kind: boolean, fallback: false, reach: always, about: "Gives the model todo_write"},
	{name: "tools.allowed", kind: list, rules: true, about: "Adds to permissions.allow"},
	{name: "tools.exclude", kind: list, rules: true, union: true, reach: always, guard: true, about: "Adds to permissions.deny"},
	{name: "tools.disabled", kind: list, rules: true, union: true, reach: always, guard: true, about: "Adds to permissions.deny"},
	{name: "permissions.allow", kind: list, rules: true, union: true, about: "Rules for calls that run without asking"},
	{name: "permissions.ask", kind: list, rules: true, union: true, reach: always, guard: true, about: "Rules for calls that always ask"},
	{name: "permissions.deny", kind: list, rules: true, union: true, reach: always, guard: true, about: "Rules for calls that never run"},
	{
		name: "experimental.sessionWorkflow", kind: boolean, fallback: false, reach: always,
		about: "Plans with review, and the Session Workflow views. Turns on todo_write",
	},
	{
		name: "ui.disableWorkflowKeywordTrigger", kind: boolean, fallback: false,
		about: "Stops the word workflow in a prompt from steering the model toward a script",
	},
	{name: "slashCommands.disabled", kind: list, union: true, reach: always, guard: true, about: "Slash commands to hide"},
	{name: "skills.disabled", kind: list, union: true, reach: always, guard: true, about: "Skills to hide"},
	{
		name: "agents.crossSessionMessaging", kind: boolean, reach: tightenOnly, strictness: messagingStrictness,
		about: "Qwen Code's; it has no effect, as Skein's sessions send each other no messages",
	},
	{
		name: "agents.crossSessionInbound", kind: text, reach: tightenOnly, strictness: inboundStrictness,
		about: "Qwen Code's accept, hold or refuse; it has no effect",
	},
	{name: "model.name", kind: text, about: "The default model's id"},
	{name: "model.baseUrl", kind: text, about: "Chooses among modelProviders entries that share the id in model.name"},
	{name: "model.generationConfig", kind: object, about: "Request options for a model that has no modelProviders entry"},
	{name: "model.skipWorkflowUsageWarning", kind: boolean, fallback: false, about: "Hides the note that workflows use many tokens"},
	{name: "fastModel", kind: text, about: "The model of the alias fast, unless skein.modelAliases has one"},
	{name: "modelProviders", kind: object, about: "Models by provider, each with its endpoint and the variable that holds its key"},
	{name: "providerProtocol", kind: object, about: "The protocol, openai or anthropic, of a provider with a name of your own"},
	{name: "security.auth.selectedType", kind: text, about: "The default model's protocol: openai or anthropic"},
	{name: "security.auth.baseUrl", kind: text, about: "The default model's endpoint, if no variable names one"},
	{name: "security.auth.apiKey", kind: text, about: "The key for security.auth.baseUrl"},
	{name: "mcpServers", kind: object, about: "MCP servers by name"},
	{name: "mcp.allowed", kind: list, guard: true, about: "If set, the only MCP servers to use"},
	{name: "mcp.excluded", kind: list, union: true, reach: always, guard: true, about: "MCP servers to leave out"},
	{name: "env", kind: object, about: "Variables that nothing else sets"},
	{
		name: "advanced.excludedEnvVars", kind: list, union: true, reach: always,
		about: "Variables not to read from a project's plain .env; DEBUG and DEBUG_MODE if unset",
	},
	{name: "advanced.runtimeOutputDir", kind: text, about: "Where a model's unsaved scripts are kept; by default ~/.qwen"},
	{name: "skein.modelAliases", kind: object, about: "Model ids for sonnet, opus, haiku, fable, fast or names of your own"},
	{name: "skein.allowedModels", kind: list, guard: true, about: "If set, the only model ids that may be used"},
	{name: "skein.keyCommands", kind: object, reach: never, about: "By host, a shell command that prints a short-lived key"},
	{name: "skein.prices", kind: object, about: "By model id, what a million tokens cost: input, cachedInput, cacheWrite and output"},
	{name: "skein.executors", kind: object, about: "Coding agents by name, each with its command, args and env"},
	{name: "skein.executor", kind: text, about: "The coding agent that does a workflow's work, in place of the model"},
	{name: "skein.executorConcurrency", kind: integer, fallback: 8, about: "How many coding agents' programs a run may have at once"},
	{name: "skein.reuse", kind: boolean, fallback: false, about: "Runs take the replies of earlier runs to requests that have not changed"},
	{
		name: "skein.webSearch", kind: text,
		about: "The MCP tool behind web_search, as mcp__server__tool; by default the provider's own search",
	},
	{
		name: "skein.sandbox", kind: text, fallback: rules.SandboxAuto, choices: sandboxModes,
		reach: tightenOnly, strictness: sandboxStrictness, guard: true,
		about: "Which commands run in the sandbox: none, those that would ask, or all",
	},
	{name: "skein.sandboxFolders", kind: list, union: true, reach: never, about: "More folders that sandboxed commands can read"},
	{
		name: "skein.sandboxWritableFolders", kind: list, union: true, reach: never,
		about: "Folders that sandboxed commands may change along with the project",
	},
	{name: "skein.sandboxHosts", kind: list, union: true, reach: never, about: "Hosts that sandboxed commands can reach, through a proxy"},
	{name: "skein.sandboxEnv", kind: list, union: true, reach: never, about: "More variables that sandboxed commands get"},
	{
		name: "skein.limits.approvalMode", kind: text, reach: lowestWins, guard: true,
		choices: []string{rules.ModePlan, rules.ModeDefault, rules.ModeAutoEdit, rules.ModeYolo},
		about:   "The loosest mode that any run or session may have",
	},
	{name: "skein.limits.maxCost", kind: amount, reach: lowestWins, guard: true, about: "The most that a run may cost"},
	{name: "skein.limits.maxTotalTokens", kind: amount, reach: lowestWins, guard: true, about: "The most tokens that a run may use"},
	{name: "skein.limits.maxDailyCost", kind: amount, reach: lowestWins, guard: true, about: "The most that one person may spend in a day"},
	{
		name: noticesKey, kind: object, reach: never,
		about: "By name, a webhook or a command that a server tells when a run ends, pauses or needs an answer",
	},
	{name: "skein.retentionDays", kind: amount, reach: never, about: "A server removes runs and sessions that have been idle this long"},
	{
		name: "skein.commandConcurrency", kind: integer,
		about: "Local commands at once in a run; by default the number of CPUs, and at least 4",
	},
	{
		name: "skein.approvalSeconds", kind: integer, fallback: 1800,
		about: "How long a run's request for approval waits before it is refused; 0 for ever",
	},
}

// unapplied are Qwen Code's restrictions that Skein lacks. Whoever set one relies on it, and is told.
var unapplied = []string{"tools.core", "tools.sandbox", "tools.executionSandbox", "coreTools", "excludeTools"}

func lockStrictness(value any) int {
	if value == true {
		return 1
	}
	return 0
}

func messagingStrictness(value any) int {
	if value == nil || value == true {
		return 0
	}
	return 1
}

func inboundStrictness(value any) int {
	switch value {
	case "accept":
		return 0
	case nil:
		return 1
	case "refuse":
		return 3
	}
	return 2
}

func keyNamed(name string) *key {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return &keys[i]
	}
	return nil
}

// convert turns a parsed value into a bool, int, string, []string or map[string]any.
// A boolean or a number may come as text, which is all that a $VAR can give.
func (k *key) convert(value any) (any, error) {
	word, isText := value.(string)
	if digits, ok := value.(json.Number); ok {
		word, isText = digits.String(), true
	}
	switch k.kind {
	case boolean:
		switch {
		case value == true, strings.EqualFold(word, "true"):
			return true, nil
		case value == false, strings.EqualFold(word, "false"):
			return false, nil
		}
		if k.name == "agents.crossSessionMessaging" && value != nil {
			return false, nil // anything but true turns it off
		}
		return nil, errors.New("it must be true or false")
	case integer:
		if n, ok := parseNumber(word); ok && n == float64(int(n)) {
			return int(n), nil
		}
		return nil, errors.New("it must be a whole number, 0 or more")
	case amount:
		if n, ok := parseNumber(word); ok && n > 0 {
			return n, nil
		}
		return nil, errors.New("it must be a number above 0")
	case list:
		return toList(value)
	case object:
		if members, ok := value.(map[string]any); ok {
			return members, nil
		}
		return nil, errors.New("it must be an object")
	}
	if !isText {
		return nil, errors.New("it must be a string")
	}
	return k.choose(strings.TrimSpace(word))
}

func (k *key) choose(word string) (any, error) {
	if k.choices == nil {
		return word, nil
	}
	if strings.HasSuffix(k.name, ".approvalMode") {
		return rules.ParseMode(word)
	}
	if word = strings.ToLower(word); slices.Contains(k.choices, word) {
		return word, nil
	}
	return nil, fmt.Errorf("it must be one of %s", strings.Join(k.choices, ", "))
}

// toList takes a lone string as a list of one, and leaves out blank items.
func toList(value any) ([]string, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	words := make([]string, 0, len(items))
	for _, item := range items {
		word, ok := item.(string)
		if !ok {
			return nil, errors.New("it must be a list of strings")
		}
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words, nil
}
