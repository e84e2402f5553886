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

// definitions are the tools to send. If there are too many, those of MCP servers
// are held back until the model has found them with tool_search.
func (a *agent) definitions() []model.Tool {
	all := make([]model.Tool, 0, len(a.spec.Tools)+1)
	for _, tool := range a.spec.Tools {
		all = append(all, tool.Definition())
	}
	if a.spec.Schema != nil {
		all = append(all, a.spec.Schema.tool)
	}
	if len(all) <= a.toolLimit() {
		return all
	}
	sent := append(slices.DeleteFunc(slices.Clone(all), isRemote), a.toolSearch().Definition())
	room := max(a.toolLimit()-len(sent), 0)
	for _, name := range a.log.foundTools[max(len(a.log.foundTools)-room, 0):] {
		if i := slices.IndexFunc(all, func(tool model.Tool) bool { return tool.Name == name }); i >= 0 {
			sent = append(sent, all[i])
		}
	}
	return sent
}

func (a *agent) toolLimit() int { return min(cmp.Or(a.spec.Model.MaxTools(), maxTools), maxTools) }

func isRemote(tool model.Tool) bool { return strings.HasPrefix(tool.Name, rules.MCPPrefix) }

// tool finds a tool by its name, whether or not it was sent. It gives nil for none.
func (a *agent) tool(name string) tools.Tool {
	if i := slices.IndexFunc(a.spec.Tools, func(tool tools.Tool) bool { return tool.Definition().Name == name }); i >= 0 {
		return a.spec.Tools[i]
	}
	if name == toolSearch {
		return a.toolSearch()
	}
	return nil
}

type toolSearchArgs struct {
	Query string `json:"query"`
}

func (a *agent) toolSearch() tools.Tool {
	const longestList = 16 << 10
	var held []model.Tool
	var names []string
	for _, tool := range a.spec.Tools {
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
