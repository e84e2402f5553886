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

// readOptions treats undefined and null as absent, and throws on an unknown name.
// In a script from Claude Code's folders it only warns: there, such an option is passed over.
func (r *realm) readOptions(function string, v goja.Value, known options) {
	if absent(v) {
		return
	}
	object := r.plainObject("the options of "+function, v)
	for _, name := range object.Keys() {
		value := object.Get(name)
		read, ok := known[name]
		switch {
		case absent(value):
		case ok:
			read("the "+name+" option of "+function, value)
		case r.lenientOptions:
			r.warnOfOption(function, name, known)
		default:
			r.throw("%s has no option %q: %s", function, clip(name, 80), script.SuggestOption(name, slices.Sorted(maps.Keys(known))))
		}
	}
}

func (r *realm) warnOfOption(function, name string, known options) {
	const mostWarnings = 20
	key := [2]string{function, name}
	if r.ignoredOptions[key] || len(r.ignoredOptions) >= mostWarnings {
		return
	}
	if r.ignoredOptions == nil {
		r.ignoredOptions = map[[2]string]bool{}
	}
	r.ignoredOptions[key] = true
	hint := script.SuggestOption(name, slices.Sorted(maps.Keys(known)))
	event := logEvent(fmt.Sprintf("ignored the option %q, which %s does not have: %s", clip(name, 80), function, hint), true)
	event.GetLog().System = true
	r.link.emit(event)
}

func (r *realm) plainObject(what string, v goja.Value) *goja.Object {
	object, ok := v.(*goja.Object)
	if _, array := asArray(v); !ok || array || isFunction(v) || tagOf(v) != "" {
		r.throw("%s must be an object, not %s", what, kindOf(v))
	}
	return object
}

// oneOf reads a choice in any letter case, under its own name or another.
func (r *realm) oneOf(what string, v goja.Value, choices []string, aliases map[string]string) string {
	choice := strings.ToLower(strings.TrimSpace(r.text(what, v)))
	if name, ok := aliases[choice]; ok {
		return name
	}
	if !slices.Contains(choices, choice) {
		r.throw("%s must be one of %s, not %s", what, strings.Join(choices, ", "), kindOf(v))
	}
	return choice
}
