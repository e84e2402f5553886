package vm

import (
	"strings"

	"github.com/dop251/goja"
)

// jsonCodec carries values into and out of a realm, as JSON text.
type jsonCodec struct {
	*interpreter
	failures *failures
	parse    native
}

func newJSONCodec(in *interpreter, f *failures) *jsonCodec {
	return &jsonCodec{interpreter: in, failures: f, parse: in.builtin("JSON", "parse").Export().(native)}
}

func (j *jsonCodec) decode(text string) goja.Value {
	if text == "" {
		return goja.Undefined()
	}
	// JSON.parse sets up a decoder of 2 KB, even for a text with nothing to decode.
	if text[0] == '"' && !strings.Contains(text, `\`) {
		return j.js.ToValue(text[1 : len(text)-1])
	}
	return call1(j.parse, j.js.ToValue(text))
}

// encode gives a value as JSON text, or "" for undefined. It throws where
// JSON.stringify would silently turn data into {}.
func (j *jsonCodec) encode(what string, v goja.Value, limit int) string {
	if goja.IsUndefined(v) {
		return ""
	}
	var size int
	var aside longStrings
	var open []goja.Value // the objects around the value in hand
	check := func(c goja.FunctionCall) goja.Value {
		value := c.Argument(1)
		switch tag := tagOf(value); tag {
		case "Promise":
			j.throw("it holds a Promise%s: an await is missing", under(c.Argument(0)))
		case "Map", "Set":
			j.throw("it holds a %s%s: use an array or a plain object", tag, under(c.Argument(0)))
		}
		for len(open) > 0 && open[len(open)-1] != c.This {
			open = open[:len(open)-1]
		}
		if open = append(open, value); len(open) > maxDepth {
			j.throw("it is nested more than %d deep", maxDepth)
		}
		// A lower bound, which stops a vast value early.
		text, isString := value.(goja.String)
		if isString {
			size += text.Length()
		}
		if size > limit {
			j.throw("it is larger than %d MiB", limit>>20)
		}
		if isString && size > largeResult {
			return aside.take(j.interpreter, text)
		}
		return value
	}
	var encoded goja.Value
	arguments := []goja.Value{v, j.js.ToValue(check)}
	if ex := j.js.Try(func() { encoded = j.stringify(goja.FunctionCall{Arguments: arguments}) }); ex != nil {
		j.throw("%s cannot be given as JSON: %s", what, j.failures.of(ex.Value()).message)
	}
	if goja.IsUndefined(encoded) {
		j.throw("%s cannot be given as JSON: it is %s", what, kindOf(v))
	}
	text := aside.putBack(j.interpreter, encoded.String(), limit)
	if len(text) > limit {
		j.throw("%s cannot be given as JSON: it is larger than %d MiB", what, limit>>20)
	}
	return text
}

func under(key goja.Value) string {
	if key.String() == "" {
		return ""
	}
	return " under " + kindOf(key)
}
