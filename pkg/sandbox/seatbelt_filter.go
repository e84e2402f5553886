package sandbox

import (
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
)

// filter picks files in Seatbelt's language. The empty one picks none.
type filter string

const (
	isFolder filter = "(vnode-type DIRECTORY)"
	isLink   filter = "(vnode-type SYMLINK)"
)

// pathFilter picks what any of the texts does, read as the kind says.
func pathFilter(kind string, texts []string) filter {
	filters := make([]filter, len(texts))
	for i, text := range texts {
		filters[i] = filter("(" + kind + ` "` + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`) + `")`)
	}
	return anyOf(filters...)
}

func exactly(paths ...string) filter        { return pathFilter("literal", paths) }
func within(folders ...string) filter       { return pathFilter("subpath", folders) }
func matching(expressions ...string) filter { return pathFilter("regex", expressions) }

func inSets(sets []rules.PathSet) filter {
	filters := make([]filter, len(sets))
	for i, set := range sets {
		filters[i] = without(matching(set.Match), matching(set.Except...))
	}
	return anyOf(filters...)
}

func anyOf(filters ...filter) filter {
	return combine("require-any", slices.DeleteFunc(slices.Clone(filters), func(f filter) bool { return f == "" }))
}

func allOf(filters ...filter) filter {
	if slices.Contains(filters, "") {
		return ""
	}
	return combine("require-all", filters)
}

func without(files, except filter) filter {
	if except == "" {
		return files
	}
	return allOf(files, "(require-not "+except+")")
}

func combine(how string, filters []filter) filter {
	switch len(filters) {
	case 0:
		return ""
	case 1:
		return filters[0]
	}
	var text strings.Builder
	for _, f := range filters {
		text.WriteString(" " + string(f))
	}
	return filter("(" + how + text.String() + ")")
}
