// Package demo is a scripted model for trying Skein with no key. It understands nothing, and says so,
// but it calls the real tools and reports what they returned.
package demo

import (
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/internal/scripted"
)

const modelID = "skein-demo"

// Notice says what the demo model is.
const Notice = "This is Skein's built-in demo model: a fixed script, not an AI. The tools that it calls are real, " +
	"but it judges nothing. For real answers, set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL."

// PlanPrompt starts the planning scenario in a chat, in any mode.
const PlanPrompt = "Compare this project's README with its package manifest, and write a summary."

// Model is the demo model, serving on loopback.
type Model struct{ *scripted.Server }

// Start starts the model for the store in a folder. Stored replies are reused only for the same endpoint,
// so it takes the same port each time, unless that is in use.
func Start(home string) (Model, error) {
	const firstPort, ports = 20_000, 10_000
	server, err := scripted.StartOn(firstPort+int(crc32.ChecksumIEEE([]byte(home))%ports), meteredAnswer)
	if err != nil {
		server, err = scripted.Start(meteredAnswer)
	}
	return Model{server}, err
}

// meteredAnswer counts four bytes to a token, which is close enough for the meters to move as they would.
func meteredAnswer(request *scripted.Request) scripted.Reply {
	reply := answer(request)
	output := len(reply.Text)
	for _, call := range reply.Calls {
		output += len(call.Arguments)
	}
	reply.Usage = &scripted.Usage{Input: int64(len(request.Body) / 4), Output: int64(output/4 + 1)}
	return reply
}

// Environ is base with the variables that make this the default model.
func (m Model) Environ(base []string) []string {
	return append(slices.Clone(base), "OPENAI_BASE_URL="+m.URL, "OPENAI_API_KEY=demo", "OPENAI_MODEL="+modelID)
}

// UseIfNoModel points app at the demo model until it closes, unless the user has a model. Call it before Connect.
func UseIfNoModel(ctx context.Context, app *cli.App) (used bool, err error) {
	settings, err := app.Settings(ctx, "")
	if err != nil || settings.GetModels().GetDefaultModel() != "" {
		return false, err
	}
	home, err := app.Home()
	if err != nil {
		return false, err
	}
	model, err := Start(home)
	if err != nil {
		return false, err
	}
	app.OnClose(model.Close)
	app.Environ = model.Environ(app.Environ)
	return true, nil
}

func answer(request *scripted.Request) scripted.Reply {
	if reply, isCommand := runCommand(request); isCommand {
		return reply
	}
	if request.Offers("agent") || request.Offers("exit_plan_mode") {
		return paced(chat(request), 600*time.Millisecond)
	}
	for _, step := range inspections() {
		if request.Prompt == step.prompt {
			return paced(inspect(request, step.pattern), step.pace)
		}
	}
	// Agents of one fan-out finish apart, as they would on a real model.
	return paced(work(request), time.Duration(150+len(request.Body)*37%350)*time.Millisecond)
}

func paced(reply scripted.Reply, delay time.Duration) scripted.Reply {
	reply.Delay = delay
	return reply
}

type object = map[string]any
