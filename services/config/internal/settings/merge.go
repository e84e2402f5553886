package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
)

func isBlank(written any) bool {
	return slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, plaintext.JSON(written))
}

// checkSpelling reports near misses of known keys. Other unknown keys are Qwen Code's business.
func (s loader) checkSpelling(path, prefix string, members map[string]any) {
	for _, member := range slices.Sorted(maps.Keys(members)) {
		name, written := prefix+member, members[member]
		known, isKey := knownAs(name)
		section, isSection := written.(map[string]any)
		switch {
		case known == "":
			if strings.HasPrefix(prefix, "skein.") || prefix == "permissions." {
				s.Ignore(name, path, "there is no such setting")
			}
		case strings.Contains(member, "."):
			s.Ignore(name, path, `write it as nested objects, as in {"tools": {"approvalMode": "plan"}}`)
		case known != name:
			s.Ignore(name, path, "it is spelled "+known)
		case isKey, written == nil:
		case isSection:
			s.checkSpelling(path, name+".", section)
		default:
			s.Ignore(name, path, "it must be an object")
		}
	}
}

// knownAs gives the right spelling of a key or of a section that holds keys, ignoring case.
func knownAs(name string) (known string, isKey bool) {
	for i := range keys {
		k := keys[i].name
		if len(k) >= len(name) && strings.EqualFold(k[:len(name)], name) && (len(k) == len(name) || k[len(name)] == '.') {
			return k[:len(name)], len(k) == len(name)
		}
	}
	return "", false
}

func (s loader) merge(k *key, layers []layer) error {
	for _, l := range layers {
		written := l.find(k.name)
		if written == nil || l.scope == ScopeWorkspace && !s.reaches(k, l, written) {
			continue
		}
		expanded := written
		if !l.isClaude() {
			expanded = s.expandFrom(k, l.scope, written)
		}
		data, err := k.convert(expanded)
		if err == nil && k.rules {
			// In Bash(rm -rf $HOME) the reference may be the shell's, so a rule also counts as it is written.
			literal, _ := toList(written)
			data, err = s.validRules(k, l, unique(append(data.([]string), literal...)))
		}
		switch {
		case err != nil && k.guard && !harmless(k, l, written):
			return fmt.Errorf("%s: %s: %w", l.path, k.name, err)
		case err != nil:
			s.drop(drop{key: k.name, written: written, source: l.path, reason: err.Error()})
		case k.reach == lowestWins && !s.lowersCeiling(k, l, data):
		case l.scope != ScopeWorkspace || k.reach != tightenOnly || s.tightens(k, l, data, layers):
			s.apply(k, l, data, written)
		}
	}
	return nil
}

// harmless reports whether a bad value of a restricting key could not have been meant to restrict,
// or is a workspace's attempt at a key that it can only tighten.
func harmless(k *key, l layer, written any) bool {
	return k.kind == list && isBlank(written) || l.scope == ScopeWorkspace && k.reach == tightenOnly
}

// reaches reports whether the workspace has any say in a key.
func (s loader) reaches(k *key, l layer, written any) bool {
	switch {
	case k.reach == never:
		// Repeating what holds anyway deserves no warning.
		quiet := written == true && get[bool](s.Settings, k.name)
		s.drop(drop{key: k.name, written: written, source: l.path, reason: "a workspace cannot set it", quiet: quiet})
	case k.reach != whenTrusted || s.Trusted:
		return true
	case k.kind == object:
		members, _ := written.(map[string]any)
		for _, member := range slices.Sorted(maps.Keys(members)) {
			if k.name == "env" && fileMayNotSet(member) {
				s.Ignore("env."+member, l.path, reserved)
			} else {
				s.AwaitTrust(k.name+"."+member, members[member], l.path)
			}
		}
	case k.kind != list || !isBlank(written):
		s.AwaitTrust(k.name, written, l.path)
	}
	return false
}

// tightens compares the workspace's value with the one in force without the workspace.
func (s loader) tightens(k *key, l layer, data any, layers []layer) bool {
	d := drop{key: k.name, written: data, source: l.path}
	if system := layers[len(layers)-1]; system.scope == ScopeSystem {
		if _, err := k.convert(s.expandFrom(k, ScopeSystem, system.find(k.name))); err == nil {
			d.reason = fmt.Sprintf("the System settings (%s) set it", system.path)
			s.drop(d)
			return false
		}
	}
	var baseline any
	origin := "the default"
	if v := s.values[k.name]; v != nil {
		baseline, origin = v.data, "the User value"
		if v.scope == ScopeSystemDefaults {
			origin = "the SystemDefaults value"
		}
	}
	if k.strictness(data) < k.strictness(baseline) {
		d.reason = "a workspace can only tighten it, and this is looser than " + origin
		s.drop(d)
	}
	return k.strictness(data) > k.strictness(baseline)
}

// validRules fails on a broken rule that restricts. It lets off the bare name of a tool that Skein does not know,
// which is how people turn off the tools of other programs. In Claude Code's files a broken rule gets a warning, as it does there.
func (s loader) validRules(k *key, l layer, list []string) ([]string, error) {
	var valid []string
	for _, rule := range list {
		switch err := validateRule(rule); {
		case err == nil:
			valid = append(valid, s.translate(l, rule, k.guard)...)
		case k.guard && !l.isClaude() && strings.ContainsAny(rule, "(), "):
			return nil, fmt.Errorf("%w; nothing runs until the rule is fixed or removed", err)
		default:
			// An allow rule for another program's tool is at home in a shared file.
			s.drop(drop{
				key: "a rule of " + k.name, written: rule, source: l.path, reason: err.Error(),
				quiet: !k.guard && rules.Validate(rule) == nil,
			})
		}
	}
	return valid, nil
}

// validateRule also finds fault with an unknown tool, as in Bsah(rm *), since such a rule would match nothing.
func validateRule(list string) error {
	if err := rules.Validate(list); err != nil {
		return err
	}
	for _, rule := range rules.Split(list) {
		name, _, _ := strings.Cut(rule, "(")
		if tool, known := rules.CanonicalTool(strings.TrimSpace(name)); !known && tool != "*" {
			return fmt.Errorf("rule %q: no tool is named %s", rule, tool)
		}
	}
	return nil
}

func (s loader) apply(k *key, l layer, data, written any) {
	v := s.values[k.name]
	if v == nil || !k.union && k.kind != object {
		replaced := v
		v = &value{}
		s.values[k.name] = v
		if replaced != nil && l.scope == ScopeWorkspace && k.reach == tightenOnly {
			v.tightened = replaced.data
		}
	}
	v.scope, v.sources = l.scope, append(v.sources, l.path)
	switch {
	case k.kind == object:
		for member, memberData := range data.(map[string]any) {
			v.setMember(member, memberData, written.(map[string]any)[member], l.path)
		}
	case k.kind == list:
		literal, _ := toList(written)
		v.data, v.written = joined(v.data, data.([]string)), joined(v.written, literal)
	case k.kind == text && k.choices == nil:
		v.data, v.written = data, written
	default:
		v.data, v.written = data, data
	}
}

func (v *value) setMember(name string, data, written any, source string) {
	if v.origins == nil {
		v.data, v.written, v.origins = map[string]any{}, map[string]any{}, map[string]string{}
	}
	if data != nil {
		v.data.(map[string]any)[name], v.written.(map[string]any)[name], v.origins[name] = data, written, source
	}
}

// eachMember visits an object's members by name, and drops those that visit finds fault with.
func (s *Settings) eachMember(key string, visit func(name string, data any) error) {
	members := get[map[string]any](s, key)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := visit(name, members[name]); err != nil {
			s.Ignore(key+"."+name, s.values[key].origins[name], err.Error())
		}
	}
}

func joined(earlier any, more []string) []string {
	list, _ := earlier.([]string)
	return unique(append(append([]string{}, list...), more...))
}

func unique(list []string) []string {
	seen := make(map[string]bool, len(list))
	return slices.DeleteFunc(list, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
