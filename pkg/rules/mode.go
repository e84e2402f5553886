package rules

import (
	"fmt"
	"slices"
	"strings"
)

// The approval modes, strictest first.
const (
	ModePlan     = "plan"
	ModeDefault  = "default"
	ModeAutoEdit = "auto-edit"
	ModeYolo     = "yolo"
)

// ParseMode gives the canonical spelling of a mode. Claude Code's names work too.
func ParseMode(text string) (string, error) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(strings.TrimSpace(text))) {
	case "plan":
		return ModePlan, nil
	case "", "default", "auto":
		return ModeDefault, nil
	case "autoedit", "acceptedits":
		return ModeAutoEdit, nil
	case "yolo", "bypasspermissions":
		return ModeYolo, nil
	}
	return "", fmt.Errorf("unknown approval mode %q: use plan, default, auto-edit or yolo", text)
}

// Stricter gives the stricter of two modes in their canonical spelling.
func Stricter(a, b string) string {
	order := []string{ModePlan, ModeDefault, ModeAutoEdit, ModeYolo}
	if slices.Index(order, b) < slices.Index(order, a) {
		return b
	}
	return a
}
