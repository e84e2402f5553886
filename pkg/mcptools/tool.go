package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/schema"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// maxDescription bounds what every request pays for one tool.
const maxDescription = 4096

type tool struct {
	server *server
	// name is the server's own name for it.
	name       string
	readOnly   bool
	definition model.Tool
	// input is the schema as the server gave it. A provider may be sent a looser one.
	input func() (*schema.Schema, error)
}

func newTool(s *server, described *mcp.Tool) *tool {
	// Some providers refuse a schema that lacks either of these.
	fields, _ := described.InputSchema.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	if fields["type"] = "object"; fields["properties"] == nil {
		fields["properties"] = map[string]any{}
	}
	parameters, _ := json.Marshal(fields) // it came from JSON
	name := rules.MCPPrefix + s.config.GetName() + "__" + described.Name
	return &tool{
		server: s, name: described.Name,
		readOnly: described.Annotations != nil && described.Annotations.ReadOnlyHint,
		input:    sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(string(parameters)) }),
		definition: model.Tool{
			Name:        rules.MCPName(strings.ReplaceAll(name, "*", "_")),
			Description: strings.ToValidUTF8(described.Description[:min(len(described.Description), maxDescription)], ""),
			Parameters:  parameters,
		},
	}
}

func (t *tool) Definition() model.Tool { return t.definition }

func (t *tool) Prepare(env *tools.Env, argumentsJSON string) (*tools.Call, error) {
	// A schema that does not compile is left to its server to apply.
	if input, err := t.input(); err == nil {
		if argumentsJSON, err = input.Check(cmp.Or(argumentsJSON, "{}")); err != nil {
			return nil, fmt.Errorf("the input %w", err)
		}
	}
	arguments, err := tools.Arguments(argumentsJSON)
	if err != nil {
		return nil, err
	}
	action := &agentv1.Action{
		Tool: t.definition.Name, Kind: agentv1.ActionKind_ACTION_KIND_MCP, Root: env.Root, ReadOnly: t.readOnly,
		Summary: tools.Summary(argumentsJSON),
	}
	if action.Summary != argumentsJSON {
		action.Detail = plaintext.Storable(argumentsJSON) // whoever approves must see all of it
	}
	return &tools.Call{Action: action, Concurrent: t.readOnly, Run: func(ctx context.Context) (tools.Result, error) {
		answer, err := t.server.call(ctx, &mcp.CallToolParams{Name: t.name, Arguments: arguments})
		switch {
		case err == nil:
			result := tools.Success(render(answer))
			result.IsError = answer.IsError
			return result, nil
		case ctx.Err() != nil:
			return tools.Result{}, ctx.Err()
		case t.readOnly:
			return tools.Failure("MCP server %q failed: %v", t.server.config.GetName(), err), nil
		}
		return tools.Failure("MCP server %q failed: %v. The call may still have had its effect.", t.server.config.GetName(), err), nil
	}}, nil
}

func render(answer *mcp.CallToolResult) string {
	var parts []string
	for _, content := range answer.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, content.Text)
		case *mcp.ImageContent:
			parts = append(parts, leftOut(content.MIMEType))
		case *mcp.AudioContent:
			parts = append(parts, leftOut(content.MIMEType))
		case *mcp.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s](%s)", content.Name, content.URI))
		case *mcp.EmbeddedResource:
			if resource := content.Resource; resource != nil {
				parts = append(parts, cmp.Or(resource.Text, leftOut(resource.URI)))
			}
		}
	}
	// A server that gives both repeats the structured answer as text.
	if len(parts) == 0 && answer.StructuredContent != nil {
		text, _ := json.Marshal(answer.StructuredContent) // it came from JSON
		return string(text)
	}
	return cmp.Or(strings.Join(parts, "\n"), "(The tool gave no output.)")
}

func leftOut(what string) string { return fmt.Sprintf("(Left out, as it is not text: %s.)", what) }
