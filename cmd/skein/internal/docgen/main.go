// Command docgen writes the manual's tables of commands, flags, settings and routes from the code.
// `make generate` runs it at the top of the repository.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	// Some flags take their defaults from variables, and the manual must be the same on every machine.
	os.Clearenv()
	routes, err := readRoutes("proto/http.yaml")
	if err != nil {
		log.Fatal(err)
	}
	for path, sections := range map[string]map[string]string{
		"docs/cli.md":      commandSections(),
		"docs/settings.md": settingSections(),
		"docs/api.md":      routeSections(routes),
	} {
		if err := updatePage(path, sections); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

func updatePage(path string, sections map[string]string) error {
	written, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(written)
	for name, text := range sections {
		if page, err = fillSection(page, name, text); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(page), 0o644)
}

// fillSection replaces what stands between the two markers that carry a name.
func fillSection(page, name, text string) (string, error) {
	start, end := "<!-- make generate: "+name+" -->\n", "<!-- end: "+name+" -->\n"
	before, rest, hasStart := strings.Cut(page, start)
	_, after, hasEnd := strings.Cut(rest, end)
	if !hasStart || !hasEnd {
		return "", fmt.Errorf("it needs the lines %q and %q", start, end)
	}
	return before + start + "\n" + text + "\n" + end + after, nil
}
