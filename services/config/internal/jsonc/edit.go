package jsonc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/skein/skein/pkg/plaintext"
)

// Editor changes values in a file's text, and keeps its comments, order and layout.
type Editor struct {
	root    hujson.Value
	indent  string
	newline string
}

// NewEditor parses text, which may be empty.
func NewEditor(text string) (*Editor, error) {
	root, err := parse(cmp.Or(text, "{}"))
	if err != nil {
		return nil, err
	}
	e := &Editor{root: root, indent: "  ", newline: "\n"}
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	if members := root.Value.(*hujson.Object).Members; len(members) > 0 {
		if indent, ok := indentOf(members[0].Name.BeforeExtra); ok && indent != "" {
			e.indent = indent
		}
	}
	return e, nil
}

// String is the edited text.
func (e *Editor) String() string { return string(e.root.Pack()) }

// Set puts a value at a path, and makes the objects that lead to it.
func (e *Editor) Set(path []string, value any) error {
	slot, err := e.slot(path)
	if err != nil {
		return err
	}
	slot.Value, err = e.render(value, len(path))
	return err
}

// Append adds an item to the list at a path, unless it is there already.
func (e *Editor) Append(path []string, item string) error {
	slot, err := e.slot(path)
	if err != nil {
		return err
	}
	switch slot.Value.Kind() {
	case 'n':
		slot.Value = &hujson.Array{}
	case '"':
		slot.Value = &hujson.Array{Elements: []hujson.Value{{Value: slot.Value}}}
	}
	list, ok := slot.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	if slices.ContainsFunc(list.Elements, func(element hujson.Value) bool {
		return element.Value.Kind() == '"' && element.Value.(hujson.Literal).String() == item
	}) {
		return nil
	}
	added := hujson.Value{Value: hujson.Literal(plaintext.JSON(item))}
	var first, last *hujson.Value
	if n := len(list.Elements); n > 0 {
		first, last = &list.Elements[0], &list.Elements[n-1]
	}
	added.BeforeExtra, added.AfterExtra = e.makeRoom(first, last, &list.AfterExtra, len(path))
	list.Elements = append(list.Elements, added)
	return nil
}

// Length counts the items of the list at a path. Like Set, it makes the objects that lead there.
func (e *Editor) Length(path []string) int {
	if slot, err := e.slot(path); err == nil {
		if list, ok := slot.Value.(*hujson.Array); ok {
			return len(list.Elements)
		}
	}
	return 0
}

// Remove deletes the member at a path, if there is one. Comments around it stay.
func (e *Editor) Remove(path []string) {
	object := e.root.Value.(*hujson.Object)
	for _, name := range path[:len(path)-1] {
		i := find(object, name)
		if i < 0 || object.Members[i].Value.Value.Kind() != '{' {
			return
		}
		object = object.Members[i].Value.Value.(*hujson.Object)
	}
	for i := find(object, path[len(path)-1]); i >= 0; i = find(object, path[len(path)-1]) {
		next := &object.AfterExtra
		if i+1 < len(object.Members) {
			next = &object.Members[i+1].Name.BeforeExtra
		}
		*next = e.join(object.Members[i].Name.BeforeExtra, *next)
		object.Members = slices.Delete(object.Members, i, i+1)
	}
}

// slot finds the value at a path, which is null if it had to be added.
func (e *Editor) slot(path []string) (*hujson.Value, error) {
	value := &e.root
	for depth, name := range path {
		if value.Value.Kind() == 'n' {
			value.Value = &hujson.Object{}
		}
		object, ok := value.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("%s is not an object", strings.Join(path[:depth], "."))
		}
		i := find(object, name)
		if i < 0 {
			added := hujson.ObjectMember{
				Name:  hujson.Value{Value: hujson.Literal(plaintext.JSON(name))},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
			}
			var first, last *hujson.Value
			if i = len(object.Members); i > 0 {
				first, last = &object.Members[0].Name, &object.Members[i-1].Value
			}
			added.Name.BeforeExtra, added.Value.AfterExtra = e.makeRoom(first, last, &object.AfterExtra, depth)
			object.Members = append(object.Members, added)
		}
		value = &object.Members[i].Value
	}
	return value, nil
}

// makeRoom gives the space around a new last item. The comments before the closing bracket move in front of it,
// so that they stay beside what they describe.
func (e *Editor) makeRoom(first, last *hujson.Value, closing *hujson.Extra, depth int) (before, after hujson.Extra) {
	space := e.newline + strings.Repeat(e.indent, depth+1)
	var end hujson.Extra
	if indent, ok := indentOf(*closing); ok {
		end = hujson.Extra(e.newline + indent)
	}
	if first == nil {
		end = hujson.Extra(e.newline + strings.Repeat(e.indent, depth))
	} else if indent, ok := indentOf(first.BeforeExtra); ok {
		space = e.newline + indent
	} else {
		space = " "
	}
	if last != nil && last.AfterExtra != nil {
		after = hujson.Extra{} // hujson's mark for a trailing comma
	}
	before = e.join(*closing, hujson.Extra(space))
	*closing = end
	return before, after
}

// join puts the comments of one stretch of space before another.
func (e *Editor) join(comments, space hujson.Extra) hujson.Extra {
	comments = bytes.TrimRight(comments, blanks)
	if len(comments) > 0 && !bytes.HasPrefix(bytes.TrimLeft(space, " \t\r"), []byte("\n")) {
		comments = slices.Concat(comments, []byte(e.newline)) // or a line comment would swallow what follows
	}
	return slices.Concat(comments, space)
}

const blanks = " \t\r\n"

func (e *Editor) render(value any, depth int) (hujson.ValueTrimmed, error) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(plaintext.JSON(value)), strings.Repeat(e.indent, depth), e.indent); err != nil {
		return nil, err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte(e.newline)))
	return parsed.Value, err
}

// find gives the last member with a name, which is the one that counts.
func find(object *hujson.Object, name string) int {
	for i, member := range slices.Backward(object.Members) {
		if nameOf(member) == name {
			return i
		}
	}
	return -1
}

// indentOf gives the indentation at the end of a stretch of space, if it ends a line.
func indentOf(space hujson.Extra) (string, bool) {
	i := bytes.LastIndexByte(space, '\n')
	line := space[i+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))]), i >= 0
}
