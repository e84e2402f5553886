package vm

import (
	"math"
	"strings"

	"github.com/dop251/goja"
)

// argumentReader reads the arguments of the script's calls, and throws a TypeError at a wrong one.
type argumentReader struct {
	*interpreter
	link *link
	// lenient makes an unknown option a warning. warned has those that had theirs, by function and name, and all realms share it.
	lenient bool
	warned  map[[2]string]bool
}

// elements copies an array, of at most as many elements as there may be calls.
func (a *argumentReader) elements(what string, v goja.Value) []goja.Value {
	array, ok := asArray(v)
	if !ok {
		a.throw("%s must be an array, not %s", what, kindOf(v))
	}
	length := array.Get("length").ToInteger()
	if length > maxOpenCalls {
		a.throw("%s has %d elements, and the limit is %d", what, length, maxOpenCalls)
	}
	values := make([]goja.Value, length)
	for i := range values {
		if values[i] = array.GetIdx(int64(i)); values[i] == nil {
			values[i] = goja.Undefined()
		}
	}
	return values
}

func (a *argumentReader) text(what string, v goja.Value) string {
	if !goja.IsString(v) {
		a.throw("%s must be a string, not %s", what, kindOf(v))
	}
	text := v.String()
	if len(text) > maxInput {
		a.throw("%s is %d bytes long, and the limit is %d MiB", what, len(text), maxInput>>20)
	}
	return text
}

func (a *argumentReader) filledText(what string, v goja.Value) string {
	text := a.text(what, v)
	if strings.TrimSpace(text) == "" {
		a.throw("%s must not be empty", what)
	}
	return text
}

// texts reads an array with read, up to maxInput in all.
func (a *argumentReader) texts(what string, v goja.Value, read func(string, goja.Value) string) (texts []string) {
	size := 0
	for _, element := range a.elements(what, v) {
		text := read("each element of "+what, element)
		if size += len(text); size > maxInput {
			a.throw("%s holds more than %d MiB", what, maxInput>>20)
		}
		texts = append(texts, text)
	}
	return texts
}

// title reads text that is only for display, where a number will do.
func (a *argumentReader) title(what string, v goja.Value) string {
	if goja.IsNumber(v) {
		return v.String()
	}
	return clip(a.text(what, v), maxTitle)
}

func (a *argumentReader) boolean(what string, v goja.Value) bool {
	if !v.StrictEquals(a.js.ToValue(v.ToBoolean())) {
		a.throw("%s must be true or false, not %s", what, kindOf(v))
	}
	return v.ToBoolean()
}

func (a *argumentReader) milliseconds(what string, v goja.Value) int64 {
	if !goja.IsNumber(v) || goja.IsNaN(v) || goja.IsInfinity(v) || v.ToFloat() < 0 {
		a.throw("%s must be a number of milliseconds, 0 or more, not %s", what, kindOf(v))
	}
	return int64(math.Ceil(min(v.ToFloat(), math.MaxInt32)))
}
