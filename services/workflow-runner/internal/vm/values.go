package vm

import (
	"fmt"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/plaintext"
)

const (
	maxDepth       = 1000
	maxTitle       = 500
	maxMessageText = 16 << 10
)

// absent reports whether a value is missing, undefined or null.
func absent(v goja.Value) bool { return v == nil || goja.IsUndefined(v) || goja.IsNull(v) }

func isFunction(v goja.Value) bool {
	_, ok := goja.AssertFunction(v)
	return ok
}

func asArray(v goja.Value) (*goja.Object, bool) {
	object, ok := v.(*goja.Object)
	return object, ok && object.ClassName() == "Array"
}

// tagOf gives the name of a built-in class such as Map or Promise.
func tagOf(v goja.Value) string {
	if object, ok := v.(*goja.Object); ok {
		if tag := object.GetSymbol(goja.SymToStringTag); tag != nil && goja.IsString(tag) {
			return tag.String()
		}
	}
	return ""
}

// kindOf names a value's type for an error message.
func kindOf(v goja.Value) string {
	_, array := asArray(v)
	_, object := v.(*goja.Object)
	switch {
	case v == nil:
		return "undefined"
	case array:
		return "an array"
	case isFunction(v):
		return "a function"
	case tagOf(v) != "":
		return "a " + tagOf(v)
	case object:
		return "an object"
	case goja.IsString(v):
		return fmt.Sprintf("%q", clip(v.String(), 40))
	}
	return clip(v.String(), 40)
}

// clip makes text valid UTF-8 of at most about limit bytes.
func clip(text string, limit int) string {
	return plaintext.Valid(plaintext.ClipBytes(text, limit))
}
