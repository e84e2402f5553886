package demo

import (
	"errors"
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

// Furnish writes the settings and the examples, and leaves alone those that an earlier demo has.
func Furnish(userFolder string) error {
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
