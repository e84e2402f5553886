package turns

import (
	"fmt"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/planning"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/stats"
	"github.com/skein/skein/services/session/internal/store"
)

// builtIns are the session's own commands. They answer the person alone: the model sees neither the command nor the answer.
type builtIns struct{ *response }

func (b builtIns) run(name, rest string) error {
	answer, err := map[string]func(rest string) (string, error){
		command.Workflows: workflowsCommand{b.ctx, b.workflows.gate, b.Runs}.run,
		command.Compact:   b.compact,
		command.Clear:     b.clear,
		command.Cost:      b.cost,
		command.Rename:    b.rename,
		command.MCP:       b.listMCP,
	}[name](rest)
	if err == nil {
		b.recorder.Say(answer)
	}
	return err
}

func (b builtIns) compact(focus string) (string, error) {
	spec, err := b.spec()
	if err != nil {
		return "", err
	}
	history, err := b.history()
	if err != nil {
		return "", err
	}
	summary, err := agent.Summarize(b.ctx, spec, history, focus, b.recorder)
	if summary == nil {
		return "There is nothing to compact yet.", err
	}
	b.recorder.ReplaceHistory(summary)
	return "The model now sees a summary in place of the conversation so far.", nil
}

func (b builtIns) clear(string) (string, error) {
	b.recorder.Add(store.Batch{Rewrite: true})
	b.Session.Update(func(c *state.Change) { planning.ClearList(c, b.recorder.PromptID()) })
	return "The model has forgotten the conversation so far.", nil
}

func (b builtIns) cost(string) (string, error) {
	used, err := stats.Read(b.ctx, b.Session.Store, b.Runs.Runner, b.Session.Record())
	if err != nil {
		return "", err
	}
	total := model.AddUsage(model.AddUsage(model.AddUsage(nil, used.ConversationUsage), used.SubagentUsage), used.RunUsage)
	text := plaintext.CodeBlock(
		usageLine("Conversation", used.ConversationUsage), usageLine("Subagents", used.SubagentUsage),
		usageLine("Runs", used.RunUsage), usageLine("Total", total),
	)
	if total.GetCost() == 0 && model.TotalTokens(total) > 0 {
		text += "\n\nNo price is known for the model, so the cost is not shown."
	}
	return text, nil
}

func usageLine(who string, usage *agentv1.Usage) string {
	line := fmt.Sprintf("%-13s %d tokens in (%d cached), %d out",
		who, usage.GetInputTokens(), usage.GetCachedTokens(), usage.GetOutputTokens())
	if usage.GetCost() > 0 {
		line += fmt.Sprintf(", cost %.4f", usage.Cost)
	}
	if usage.GetEstimated() {
		line += " (partly estimated)"
	}
	return line
}

func (b builtIns) rename(name string) (string, error) {
	if _, err := b.Session.Rename(name); err != nil {
		return "Usage: `/rename NAME`; " + err.Error() + ".", nil //nolint:nilerr // the person is told, and the turn has not failed
	}
	return "The session is renamed.", nil
}

// listMCP names no server's command, address or headers, which may hold keys.
func (b builtIns) listMCP(string) (string, error) {
	var lines []string
	for _, server := range b.env.Kit.MCPServers(b.ctx) {
		if server.Problem != "" {
			lines = append(lines, server.Name+": unavailable: "+server.Problem)
			continue
		}
		lines = append(lines, server.Name+": connected")
		for _, tool := range server.Tools {
			if b.env.Policy.Disabled(tool) {
				tool += " (denied)"
			}
			lines = append(lines, "  "+tool)
		}
	}
	if len(lines) == 0 {
		return "No MCP server is set up. They are read from `mcpServers` in the settings.", b.ctx.Err()
	}
	return plaintext.CodeBlock(lines...), nil
}
