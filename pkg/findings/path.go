package findings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// everyItem is the step of a path that goes into each item of a list.
const everyItem = "*"

// splitPath reads `a.b`, `a[0].b` and `a[].b`, with or without the `.` or `$.` that jq and JSONPath begin with.
func splitPath(path string) []string {
	path = strings.NewReplacer("[]", "."+everyItem, "[", ".", "]", "").Replace(strings.TrimSpace(path))
	steps := strings.FieldsFunc(path, func(r rune) bool { return r == '.' })
	if len(steps) > 0 && steps[0] == "$" {
		return steps[1:]
	}
	return steps
}

// follow gives the lists that the steps lead to. It fails if any branch leads to something else, since a branch
// that was passed over would hide its findings. Only an item that is null, as a failed agent's is, stays as a null.
func follow(value gjson.Result, steps []string) (lists []gjson.Result, found bool) {
	if len(steps) == 0 {
		return []gjson.Result{value}, value.IsArray()
	}
	if steps[0] != everyItem {
		return follow(child(value, steps[0]), steps[1:])
	}
	if !value.IsArray() && !value.IsObject() {
		return nil, false
	}
	for _, item := range value.ForEach {
		more, ok := follow(item, steps[1:])
		if item.Type == gjson.Null || len(steps) == 1 && value.IsArray() {
			more, ok = []gjson.Result{item}, true
		}
		if !ok {
			return nil, false
		}
		lists = append(lists, more...)
	}
	return lists, true
}

func child(value gjson.Result, step string) gjson.Result {
	if _, err := strconv.ParseUint(step, 10, 32); value.IsObject() || value.IsArray() && err == nil {
		return value.Get(gjson.Escape(step))
	}
	return gjson.Result{}
}

// listsIn gives the paths of the first few lists near the top of a result that could be findings.
func listsIn(result gjson.Result) (paths []string) {
	const most, depth = 5, 2
	var search func(value gjson.Result, steps []string)
	search = func(value gjson.Result, steps []string) {
		first := value.Get("0")
		switch {
		case len(paths) == most:
		case value.IsArray() && first.IsObject() && readFields(first).text(severityNames) != "":
			paths = append(paths, "."+strings.Join(steps, "."))
		case value.IsArray() && len(steps) < depth:
			search(first, append(slices.Clip(steps), everyItem))
		case value.IsObject() && len(steps) <= depth:
			for key, inner := range value.ForEach {
				search(inner, append(slices.Clip(steps), key.String()))
			}
		}
	}
	search(result, nil)
	for i, path := range paths {
		if path != "." {
			paths[i] = path[1:]
		}
	}
	return paths
}

// Member is a part of a result. Its text is JSON, unless it is a string.
type Member struct{ Name, Text string }

// Beside gives the members of each object on the way to the list at path, other than those that the path goes through.
func Beside(resultJSON, path string) (members []Member) {
	value, prefix := gjson.Parse(resultJSON), ""
	for _, step := range splitPath(path) {
		if !value.IsObject() || step == everyItem {
			break
		}
		for key, other := range value.ForEach {
			if key.String() != step {
				members = append(members, Member{prefix + key.String(), cmp.Or(other.Str, other.Raw)})
			}
		}
		value, prefix = child(value, step), prefix+step+"."
	}
	return members
}
