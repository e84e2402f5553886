package settings

import (
	"maps"
	"slices"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Applied lists what is in force, item by item: each rule as it is written, each variable by name, and all that was noted.
func (s *Settings) Applied() (applied []*configv1.Applied) {
	for _, l := range s.layers {
		add := func(kind, name string) {
			applied = append(applied, &configv1.Applied{Kind: kind, Name: name, Source: l.path})
		}
		for i := range keys {
			k := &keys[i]
			v := s.values[k.name]
			if v == nil || !slices.Contains(v.sources, l.path) {
				continue
			}
			switch {
			case k.rules:
				written, _ := toList(l.find(k.name))
				for _, rule := range written {
					if validateRule(rule) == nil {
						add(k.name, rule)
					}
				}
			case k.name == "env":
				for _, name := range slices.Sorted(maps.Keys(v.origins)) {
					if s.env[name].source == l.path {
						add("variable", name)
					}
				}
			case k.name != "mcpServers":
				add("setting", k.name)
			}
		}
	}
	return append(applied, s.applied...)
}
