package servecmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/demo"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/examples"
)

const demoSettings = `{
  "tools": { "workflowsEnabled": true },
  "experimental": { "sessionWorkflow": true }
}
`

// useDemo gives the server the scripted model, and a store and user settings of
// its own. With a shared store, the demo would take up real runs with made-up
// answers, and a real server would take up the demo's at a real cost.
func useDemo(app *cli.App, options *stack.Options) error {
	options.Home, options.DatabaseURL = filepath.Join(options.Home, "demo"), ""
	userFolder := filepath.Join(options.Home, "user")
	if err := furnish(userFolder); err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	model, err := demo.Start()
	if err != nil {
		return err
	}
	app.OnClose(model.Close)
	options.Environ = append(model.Environ(options.Environ), "QWEN_HOME="+userFolder)
	options.Gateway.Server.Demo, options.Gateway.Server.DemoPrompts = true, []string{demo.PlanPrompt}
	fmt.Fprintln(os.Stderr, demo.Notice)
	return nil
}

// furnish writes the settings and the examples, and leaves alone those that an earlier demo has.
func furnish(userFolder string) error {
	if err := os.MkdirAll(filepath.Join(userFolder, "workflows"), 0o700); err != nil {
		return err
	}
	files := map[string][]byte{"settings.json": []byte(demoSettings)}
	scripts, err := examples.Scripts.ReadDir(".")
	if err != nil {
		return err
	}
	for _, script := range scripts {
		if files[filepath.Join("workflows", script.Name())], err = examples.Scripts.ReadFile(script.Name()); err != nil {
			return err
		}
	}
	for name, content := range files {
		path := filepath.Join(userFolder, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if err := os.WriteFile(path, content, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}
