package vm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
)

// options gives the reader of each option that a function takes.
type options map[string]func(what string, v goja.Value)

// options treats undefined and null as absent, and throws on an unknown name.
// In a script from Claude Code's folders it only warns: there, such an option is passed over.
func (a *argumentReader) options(function string, v goja.Value, known options) {
	if absent(v) {
		return
	}
	object := a.plainObject("the options of "+function, v)
	for _, name := range object.Keys() {
		value := object.Get(name)
		read, ok := known[name]
		switch {
		case absent(value):
		case ok:
			read("the "+name+" option of "+function, value)
		case a.lenient:
			a.warnOfOption(function, name, known)
		default:
			a.throw("%s has no option %q: %s", function, clip(name, 80), script.SuggestOption(name, slices.Sorted(maps.Keys(known))))
		}
	}
}

func (a *argumentReader) warnOfOption(function, name string, known options) {
	const mostWarnings = 20
	key := [2]string{function, name}
	if a.warned[key] || len(a.warned) >= mostWarnings {
		return
	}
	a.warned[key] = true
	hint := script.SuggestOption(name, slices.Sorted(maps.Keys(known)))
	a.link.emit(warningEvent(fmt.Sprintf("ignored the option %q, which %s does not have: %s", clip(name, 80), function, hint)))
}

func (a *argumentReader) plainObject(what string, v goja.Value) *goja.Object {
	object, ok := v.(*goja.Object)
	if _, array := asArray(v); !ok || array || isFunction(v) || tagOf(v) != "" {
		a.throw("%s must be an object, not %s", what, kindOf(v))
	}
	return object
}

// oneOf reads a choice in any letter case, under its own name or another.
func (a *argumentReader) oneOf(what string, v goja.Value, choices []string, aliases map[string]string) string {
	choice := strings.ToLower(strings.TrimSpace(a.text(what, v)))
	if name, ok := aliases[choice]; ok {
		return name
	}
	if !slices.Contains(choices, choice) {
		a.throw("%s must be one of %s, not %s", what, strings.Join(choices, ", "), kindOf(v))
	}
	return choice
}
