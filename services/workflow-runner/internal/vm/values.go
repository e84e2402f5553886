package vm

import (
	"fmt"
	"math"
	"strings"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/plaintext"
)

const (
	maxDepth       = 1000
	maxTitle       = 500
	maxMessageText = 16 << 10
)

func (r *realm) throw(format string, args ...any) {
	panic(r.js.NewTypeError(append([]any{format}, args...)...))
}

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

// elements copies an array, of at most as many elements as there may be calls.
func (r *realm) elements(what string, v goja.Value) []goja.Value {
	array, ok := asArray(v)
	if !ok {
		r.throw("%s must be an array, not %s", what, kindOf(v))
	}
	length := array.Get("length").ToInteger()
	if length > maxOpenCalls {
		r.throw("%s has %d elements, and the limit is %d", what, length, maxOpenCalls)
	}
	values := make([]goja.Value, length)
	for i := range values {
		if values[i] = array.GetIdx(int64(i)); values[i] == nil {
			values[i] = goja.Undefined()
		}
	}
	return values
}

func (r *realm) text(what string, v goja.Value) string {
	if !goja.IsString(v) {
		r.throw("%s must be a string, not %s", what, kindOf(v))
	}
	text := v.String()
	if len(text) > maxInput {
		r.throw("%s is %d bytes long, and the limit is %d MiB", what, len(text), maxInput>>20)
	}
	return text
}

func (r *realm) filledText(what string, v goja.Value) string {
	text := r.text(what, v)
	if strings.TrimSpace(text) == "" {
		r.throw("%s must not be empty", what)
	}
	return text
}

// texts reads an array with read, up to maxInput in all.
func (r *realm) texts(what string, v goja.Value, read func(string, goja.Value) string) (texts []string) {
	size := 0
	for _, element := range r.elements(what, v) {
		text := read("each element of "+what, element)
		if size += len(text); size > maxInput {
			r.throw("%s holds more than %d MiB", what, maxInput>>20)
		}
		texts = append(texts, text)
	}
	return texts
}

// title reads text that is only for display, where a number will do.
func (r *realm) title(what string, v goja.Value) string {
	if goja.IsNumber(v) {
		return v.String()
	}
	return clip(r.text(what, v), maxTitle)
}

func (r *realm) boolean(what string, v goja.Value) bool {
	if !v.StrictEquals(r.js.ToValue(v.ToBoolean())) {
		r.throw("%s must be true or false, not %s", what, kindOf(v))
	}
	return v.ToBoolean()
}

func (r *realm) milliseconds(what string, v goja.Value) int64 {
	if !goja.IsNumber(v) || goja.IsNaN(v) || goja.IsInfinity(v) || v.ToFloat() < 0 {
		r.throw("%s must be a number of milliseconds, 0 or more, not %s", what, kindOf(v))
	}
	return int64(math.Ceil(min(v.ToFloat(), math.MaxInt32)))
}

// display shows any value in a log line, and never throws.
func (r *realm) display(v goja.Value) (text string) {
	if object, ok := v.(*goja.Object); ok && object.ClassName() != "Error" && object.ClassName() != "RegExp" && tagOf(v) == "" {
		var encoded goja.Value
		if r.js.Try(func() { encoded = call1(r.stringify, v) }) == nil && goja.IsString(encoded) {
			return encoded.String()
		}
	}
	if r.js.Try(func() { text = v.String() }) != nil {
		return "[object]"
	}
	return text
}
