package demo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/skein/skein/examples"
)

const demoSettings = `{
  "tools": { "workflowsEnabled": true },
  "experimental": { "sessionWorkflow": true }
}
`

// Home is the demo's own state folder, inside Skein's.
func Home(home string) string { return filepath.Join(home, "demo") }

// WriteSettings gives the demo user settings of its own, with the examples, and returns the variable that selects them.
func WriteSettings(home string) (variable string, err error) {
	userFolder := filepath.Join(Home(home), "user")
	if err := writeMissing(userFolder); err != nil {
		return "", fmt.Errorf("set up the demo: %w", err)
	}
	return "QWEN_HOME=" + userFolder, nil
}

// writeMissing leaves alone the files that an earlier demo has.
func writeMissing(userFolder string) error {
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
