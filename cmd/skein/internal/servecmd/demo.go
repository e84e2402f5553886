package servecmd

import (
	"fmt"
	"os"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/demo"
	"github.com/skein/skein/cmd/skein/internal/stack"
)

// useDemo gives the server the scripted model, and a store and user settings of
// its own. With a shared store, the demo would take up real runs with made-up
// answers, and a real server would take up the demo's at a real cost.
func useDemo(app *cli.App, options *stack.Options) error {
	userSettings, err := demo.WriteSettings(options.Home)
	if err != nil {
		return err
	}
	options.Home, options.DatabaseURL = demo.Home(options.Home), ""
	model, err := demo.Start(options.Home)
	if err != nil {
		return err
	}
	app.OnClose(model.Close)
	options.Environ = append(model.Environ(options.Environ), userSettings)
	options.Gateway.Server.Demo, options.Gateway.Server.DemoPrompts = true, []string{demo.PlanPrompt}
	fmt.Fprintln(os.Stderr, demo.Notice)
	return nil
}
