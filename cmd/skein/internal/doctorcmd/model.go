package doctorcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// patience leaves a local server time to load its model.
const patience = 2 * time.Minute

// checkEndpoint returns a client if the model answers.
func checkEndpoint(ctx context.Context, snapshot *configv1.Snapshot) (*model.Client, check) {
	const name = "endpoint"
	if snapshot == nil {
		return nil, check{Name: name, Status: skipped, Detail: "it needs the settings"}
	}
	if snapshot.GetDefaultExecutor() != "" && snapshot.GetModels().GetMissingEndpoint() != "" {
		return nil, check{Name: name, Status: skipped, Detail: "no model is set up; workflows need none, and a chat does"}
	}
	config, _, err := model.Resolve(snapshot.Models, "")
	if err != nil {
		return nil, check{Name: name, Status: failed, Detail: err.Error()}
	}
	pool := model.NewPool()
	// Someone is watching, and would rather hear of a fault than have it waited out.
	pool.Patience = model.Patience{Backoff: 20 * time.Millisecond, Reset: 2 * time.Second}
	client, start := pool.Client(config), time.Now()
	turn, err := ask(ctx, client, &model.Request{Messages: prompt("Reply with the one word: ready")})
	if err != nil {
		return nil, failure(name, err, "Check the model's id and its generationConfig.")
	}
	took := time.Since(start).Round(time.Millisecond)
	detail := fmt.Sprintf("%s answered in %s, over %s\n%s", client, took, client.Protocol(), facts(config))
	switch {
	case turn.Warning != "":
		return client, check{name, warned, detail + "\n" + turn.Warning, "Check the model's id and its generationConfig."}
	case turn.Usage.Estimated:
		return client, check{name, warned, detail + "\nit reported no token usage", "Token counts, costs and budgets will be estimates."}
	}
	return client, check{Name: name, Status: passed, Detail: detail}
}

// facts says what compaction, a cap on cost and web_search will have to go on.
func facts(config *configv1.Model) string {
	window, price, search := "context window unknown", "no price", "no web search of its own"
	if config.ContextWindow > 0 {
		window = "context window " + report.Short(config.ContextWindow)
	}
	if p := config.Price; p != nil {
		price = fmt.Sprintf("%g in and %g out for a million tokens", p.Input, p.Output)
	} else if model.Priced(config) {
		price = "cost as reported"
	}
	if model.CanSearch(config) {
		search = "web search"
	}
	return window + "; " + price + "; " + search
}

// checkToolCall sends the result back too: some servers fail only then.
func checkToolCall(ctx context.Context, client *model.Client) check {
	const name = "tool call"
	fix := model.NoTools.Advice() + "."
	if client == nil {
		return check{Name: name, Status: skipped, Detail: "it needs the endpoint"}
	}
	request := &model.Request{
		Messages: prompt("Use the read_file tool to read notes.txt, then say what it holds."),
		Tools: []model.Tool{{
			Name: "read_file", Description: "Reads a file.",
			Parameters: json.RawMessage(`{"type":"object","properties":{"file_path":{"type":"string"}},"required":["file_path"]}`),
		}},
	}
	turn, err := ask(ctx, client, request)
	if err != nil {
		return failure(name, err, fix)
	}
	if len(turn.Message.ToolCalls) == 0 {
		return check{name, failed, fmt.Sprintf("the model called no tool, and said %q", report.Clip(turn.Message.Text, 120)), fix}
	}
	request.Messages = append(request.Messages, turn.Message)
	for _, call := range turn.Message.ToolCalls {
		if call.Name != "read_file" || !json.Valid([]byte(call.ArgumentsJson)) || !strings.Contains(call.ArgumentsJson, "notes.txt") {
			return check{name, failed, "the model made a wrong call: " + report.Clip(call.Name+" "+call.ArgumentsJson, 120), fix}
		}
		result := &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, ToolCallId: call.Id, Text: "All is well."}
		request.Messages = append(request.Messages, result)
	}
	if _, err := ask(ctx, client, request); err != nil {
		return failure(name, err, fix)
	}
	return check{Name: name, Status: passed, Detail: "the model called a tool and took its result"}
}

func prompt(text string) []*agentv1.Message {
	return []*agentv1.Message{{Role: agentv1.Role_ROLE_USER, Text: text}}
}

func ask(ctx context.Context, client *model.Client, request *model.Request) (model.Turn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	turn, err := client.Begin().Ask(ctx, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = &model.Outage{Kind: model.Down, Cause: fmt.Sprintf("%s did not finish an answer in %s", client, patience)}
	}
	return turn, err
}

func failure(name string, err error, fix string) check {
	if outage, ok := errors.AsType[*model.Outage](err); ok {
		return check{name, failed, outage.Cause, outage.Kind.Advice() + "."}
	}
	return check{name, failed, err.Error(), fix}
}
