// Package hookfile reads the `hooks` object of a settings file, an agent file or an extension.
package hookfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/hooks"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// Parse gives the hooks that Skein can run, each a copy of base with its own fields filled in, and reports the rest to ignore.
func Parse(written any, base *configv1.Hook, ignore func(what, source, reason string)) (parsed []*configv1.Hook) {
	events, ok := written.(map[string]any)
	if !ok && written != nil {
		ignore("hooks", base.Source, "it must be an object, with a list for each event")
	}
	for _, event := range slices.Sorted(maps.Keys(events)) {
		report := func(reason string) { ignore("hooks."+event, base.Source, reason) }
		groups, isList := events[event].([]any)
		known := slices.IndexFunc(hooks.Events(), func(name string) bool { return strings.EqualFold(name, event) })
		switch {
		case events[event] == nil, isList && len(groups) == 0:
		case known < 0:
			report("Skein has no such event")
		case !isList:
			report("it must be a list")
		default:
			ofEvent := proto.CloneOf(base)
			ofEvent.Event = hooks.Events()[known]
			for _, group := range groups {
				parsed = append(parsed, parseGroup(group, ofEvent, report)...)
			}
		}
	}
	return parsed
}

func parseGroup(written any, base *configv1.Hook, report func(reason string)) (parsed []*configv1.Hook) {
	var group struct {
		Matcher    string
		Hooks      []any
		Sequential bool
	}
	if err := jsonc.Convert(written, &group); err != nil {
		report(err.Error())
		return nil
	}
	if group.Hooks == nil {
		report(`each item must look like {"matcher": "Bash", "hooks": [{"type": "command", "command": "..."}]}`)
	}
	if group.Sequential && len(group.Hooks) > 1 {
		report("only its order: Skein runs an event's hooks side by side")
	}
	for _, item := range group.Hooks {
		hook := proto.CloneOf(base)
		hook.Matcher = group.Matcher
		if err := fill(hook, item); err != nil {
			report(err.Error())
		} else {
			parsed = append(parsed, hook)
		}
	}
	if word, name := hooks.Misspelled(base.Dialect, group.Matcher); word != "" && strings.Contains(base.Event, "ToolUse") {
		report(fmt.Sprintf("only %s in its matcher, which matches no tool: it is spelled %s", word, name))
	}
	return parsed
}

func fill(hook *configv1.Hook, written any) error {
	var item struct {
		Type, Command, If, Shell, OnFailure string
		Args                                []string
		Timeout                             json.Number
		Async, AsyncRewake                  bool
		Env                                 map[string]string
	}
	switch err := jsonc.Convert(written, &item); {
	case err != nil:
		return err
	case item.Type != "" && !strings.EqualFold(item.Type, "command"):
		return fmt.Errorf("only hooks of the type command are run, not %.40s", item.Type)
	case strings.TrimSpace(item.Command) == "":
		return errors.New("a hook has no command")
	case item.Shell != "" && item.Shell != "bash":
		return fmt.Errorf("hooks are run with bash, not %.40s", item.Shell)
	}
	hook.Command, hook.Args, hook.Condition = item.Command, item.Args, item.If
	hook.Background, hook.BlocksOnFailure = item.Async || item.AsyncRewake, item.OnFailure == "block"
	seconds, _ := item.Timeout.Float64() // 0 if it is absent
	hook.TimeoutMs = timeout(hook.Dialect, seconds).Milliseconds()
	if len(item.Env) > 0 {
		maps.Copy(item.Env, hook.Env)
		hook.Env = item.Env
	}
	return hooks.Validate(hook)
}

// timeout is in seconds, but Qwen Code still reads 1000 or more as milliseconds.
func timeout(dialect configv1.Dialect, written float64) time.Duration {
	isQwen := dialect == configv1.Dialect_DIALECT_QWEN_CODE
	switch {
	case written <= 0 && isQwen:
		return time.Minute
	case written <= 0:
		return 10 * time.Minute
	case written >= 1000 && isQwen:
		written /= 1000
	}
	const day = 24 * 60 * 60
	return time.Duration(min(written, day) * float64(time.Second))
}

// Describe names a hook for people, with all of its command.
func Describe(hook *configv1.Hook) string {
	return Name(hook) + ": " + CommandLine(hook)
}

// Name is a hook's event and matcher, as in PreToolUse(Bash).
func Name(hook *configv1.Hook) string {
	if hook.Matcher == "" {
		return hook.Event
	}
	return hook.Event + "(" + hook.Matcher + ")"
}

// CommandLine is what a hook runs, with the variables that its file sets for it.
func CommandLine(hook *configv1.Hook) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(hook.Env)) {
		if !strings.HasPrefix(name, "CLAUDE_PLUGIN_") {
			words = append(words, name+"=…")
		}
	}
	return strings.Join(slices.Concat(words, []string{hook.Command}, hook.Args), " ")
}
