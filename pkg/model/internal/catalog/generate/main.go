// Command generate writes the catalog's table from a version of the module charm.land/catwalk.
package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/format"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

var providers = []string{
	"alibaba-singapore", "alibaba-united-states", "anthropic", "cerebras", "deepseek", "fireworks",
	"gemini", "groq", "minimax", "moonshot", "openai", "openrouter", "xai", "zai",
}

type model struct {
	ID        string  `json:"id"`
	Window    int64   `json:"context_window"`
	Input     float64 `json:"cost_per_1m_in"`
	Output    float64 `json:"cost_per_1m_out"`
	CachedIn  float64 `json:"cost_per_1m_in_cached"`
	CachedOut float64 `json:"cost_per_1m_out_cached"`
}

// cachePrices sorts out two columns that providers fill in either order. Reading costs less than input, and writing more.
func (m model) cachePrices() (read, write float64) {
	for _, price := range []float64{m.CachedIn, m.CachedOut} {
		switch {
		case price > m.Input:
			write = price
		case price > 0:
			read = min(cmp.Or(read, price), price)
		}
	}
	return read, write
}

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(module string) error {
	// The command fails if the module needs a newer Go, but has fetched it all the same.
	report, err := exec.Command("go", "mod", "download", "-json", module).Output()
	var download struct{ Zip string }
	if json.Unmarshal(report, &download) != nil || download.Zip == "" {
		return fmt.Errorf("download %s: %w: %s", module, err, report)
	}
	archive, err := zip.OpenReader(download.Zip)
	if err != nil {
		return err
	}
	defer archive.Close()
	licence, err := fs.ReadFile(archive, module+"/LICENSE")
	if err != nil {
		return err
	}

	var out bytes.Buffer
	fmt.Fprintf(&out, "// Code generated from %s. DO NOT EDIT.\n\n", module)
	fmt.Fprintf(&out, "/*\nThe data is Catwalk's, under this licence:\n\n%s*/\n\n", licence)
	out.WriteString("package catalog\n\n// entries are sorted by provider and id.\nvar entries = [...]Entry{\n")
	for _, provider := range providers {
		models, err := read(archive, module, provider)
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(models)) {
			m := models[id]
			read, write := m.cachePrices()
			fmt.Fprintf(&out, "{%q, %q, %d, %.6g, %.6g, %.6g, %.6g},\n", provider, id, m.Window, m.Input, read, write, m.Output)
		}
	}
	out.WriteString("}\n")
	source, err := format.Source(out.Bytes())
	if err != nil {
		return err
	}
	return os.WriteFile("entries.go", source, 0o644)
}

// read lists a dated model under its plain id too.
func read(archive fs.FS, module, provider string) (map[string]model, error) {
	text, err := fs.ReadFile(archive, module+"/internal/providers/configs/"+provider+".json")
	if err != nil {
		return nil, err
	}
	var file struct{ Models []model }
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("read %s: %w", provider, err)
	}
	models, date := map[string]model{}, regexp.MustCompile(`-\d{8}$`)
	for _, m := range file.Models {
		id := strings.ToLower(m.ID)
		models[id] = m
		if plain := date.ReplaceAllString(id, ""); models[plain].ID == "" {
			models[plain] = m
		}
	}
	return models, nil
}
