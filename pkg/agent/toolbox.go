package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	toolSearch = "tool_search"
	// maxTools is OpenAI's limit. It holds for every provider, since more definitions crowd any model's context.
	maxTools = 128
	// toolsPerSearch is how many tools one search loads.
	toolsPerSearch = 8
)

// toolbox is an agent's tools: which of them the model is sent, and which one a call is for.
type toolbox struct {
	spec *Spec
	log  *transcript
}

// definitions are the tools to send. If there are too many, those of MCP servers
// are held back until the model has found them with tool_search.
func (b toolbox) definitions() []model.Tool {
	all := make([]model.Tool, 0, len(b.spec.Tools)+1)
	for _, tool := range b.spec.Tools {
		all = append(all, tool.Definition())
	}
	if b.spec.Schema != nil {
		all = append(all, b.spec.Schema.tool)
	}
	if len(all) <= b.limit() {
		return all
	}
	sent := append(slices.DeleteFunc(slices.Clone(all), isRemote), b.searchTool().Definition())
	room := max(b.limit()-len(sent), 0)
	for _, name := range b.log.foundTools[max(len(b.log.foundTools)-room, 0):] {
		if i := slices.IndexFunc(all, func(tool model.Tool) bool { return tool.Name == name }); i >= 0 {
			sent = append(sent, all[i])
		}
	}
	return sent
}

func (b toolbox) limit() int { return min(cmp.Or(b.spec.Model.MaxTools(), maxTools), maxTools) }

func isRemote(tool model.Tool) bool { return strings.HasPrefix(tool.Name, rules.MCPPrefix) }

// find looks a tool up by its name, whether or not it was sent. It gives nil for none.
func (b toolbox) find(name string) tools.Tool {
	if i := slices.IndexFunc(b.spec.Tools, func(tool tools.Tool) bool { return tool.Definition().Name == name }); i >= 0 {
		return b.spec.Tools[i]
	}
	if name == toolSearch {
		return b.searchTool()
	}
	return nil
}

// prepare returns the validated call, or else what to tell the model.
func (b toolbox) prepare(call *agentv1.ToolCall) (prepared *tools.Call, problem string) {
	tool := b.find(call.Name)
	if tool == nil {
		var names []string
		for _, definition := range b.definitions() {
			names = append(names, definition.Name)
		}
		return nil, fmt.Sprintf("There is no tool named %q. Your tools: %s.", call.Name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	if !json.Valid([]byte(call.ArgumentsJson)) {
		return nil, invalidArguments
	}
	prepared, err := tool.Prepare(b.spec.Env, call.ArgumentsJson)
	switch {
	case err == nil:
		return prepared, ""
	case call.ArgumentsJson == "{}":
		return nil, err.Error() + "\n" + emptyArguments
	default:
		return nil, err.Error()
	}
}

type toolSearchArgs struct {
	Query string `json:"query"`
}

func (b toolbox) searchTool() tools.Tool {
	const longestList = 16 << 10
	var held []model.Tool
	var names []string
	for _, tool := range b.spec.Tools {
		if definition := tool.Definition(); isRemote(definition) {
			held, names = append(held, definition), append(names, definition.Name)
		}
	}
	return tools.Typed(toolSearch,
		"Load more tools, which you can then call. These are not loaded yet: "+plaintext.ClipBytes(strings.Join(names, ", "), longestList),
		`{"type": "object", "properties": {
			"query": {"type": "string", "description": "Tools' names, or words for what a tool should do"}
		}, "required": ["query"]}`,
		func(env *tools.Env, args toolSearchArgs) (*tools.Call, error) {
			found := bestMatches(held, args.Query)
			if len(found) == 0 {
				return nil, errors.New("no tool matches; try other words, or a name from the list")
			}
			action := &agentv1.Action{
				Tool: toolSearch, Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL, Root: env.Root, Summary: tools.Summary(args.Query),
			}
			return &tools.Call{Action: action, Concurrent: true, Run: func(context.Context) (tools.Result, error) {
				return describeFound(found), nil
			}}, nil
		})
}

// bestMatches gives the tools that a query names. If it names none, it ranks them by its words.
func bestMatches(held []model.Tool, query string) []model.Tool {
	const inName, inDescription = 3, 1
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return strings.ContainsRune(" \t\n,:;\"'", r) })
	var named, matching []model.Tool
	scores := map[string]int{}
	for _, tool := range held {
		name, description := strings.ToLower(tool.Name), strings.ToLower(tool.Description)
		for _, word := range words {
			if strings.Contains(name, word) {
				scores[tool.Name] += inName
			} else if strings.Contains(description, word) {
				scores[tool.Name] += inDescription
			}
		}
		if slices.ContainsFunc(words, func(word string) bool { return name == word }) {
			named = append(named, tool)
		} else if scores[tool.Name] > 0 {
			matching = append(matching, tool)
		}
	}
	if len(named) > 0 {
		return named
	}
	// Of two names that hold the same words, the shorter is the closer.
	slices.SortStableFunc(matching, func(a, b model.Tool) int { return cmp.Or(scores[b.Name]-scores[a.Name], len(a.Name)-len(b.Name)) })
	return matching[:min(len(matching), toolsPerSearch)]
}

// describeFound puts the names in the result's detail too, where the transcript reads them.
func describeFound(found []model.Tool) tools.Result {
	const longestDescription = 200
	var names []string
	var text strings.Builder
	text.WriteString("You can now call these tools:")
	for _, tool := range found {
		names = append(names, tool.Name)
		fmt.Fprintf(&text, "\n- %s: %s", tool.Name, plaintext.OneLine(plaintext.ClipBytes(tool.Description, longestDescription)))
	}
	result := tools.Success(text.String())
	result.DetailJSON = plaintext.JSON(names)
	return result
}

// addFoundTools keeps the tools that searches found, the latest last.
func (t *transcript) addFoundTools(result *agentv1.Message) {
	var names []string
	_ = json.Unmarshal([]byte(result.DetailJson), &names) // a search that failed has none
	t.foundTools = slices.DeleteFunc(t.foundTools, func(name string) bool { return slices.Contains(names, name) })
	t.foundTools = append(t.foundTools, names...)
}
