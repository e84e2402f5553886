package vm

import "github.com/dop251/goja"

// searchable gives a string in the form that a regular expression can step through in linear time, and any other value as it is.
// At each step goja compares the text with the one it last searched. Outside ASCII that goes
// letter by letter, unless the text came from Go, which sees at once that it is the same.
func (r *realm) searchable(v goja.Value) goja.Value {
	if goja.IsString(v) {
		if imported := r.js.ToValue(v.String()); imported.StrictEquals(v) { // half a surrogate pair does not survive Go
			return imported
		}
	}
	return v
}

// makeSearchable applies searchable to the long texts that a script is most likely to search: an answer, or a command's output.
func (r *realm) makeSearchable(result goja.Value) goja.Value {
	if object, ok := result.(*goja.Object); ok && object.ClassName() == "Object" {
		for _, name := range object.Keys() {
			if name == "stdout" || name == "stderr" {
				_ = object.Set(name, r.searchable(object.Get(name))) // a plain property
			}
		}
	}
	return r.searchable(result)
}

func (r *realm) speedUpMatchAll(prototype *goja.Object) {
	original := prototype.Get("matchAll").Export().(native)
	r.define(prototype, "matchAll", r.function("matchAll", func(c goja.FunctionCall) goja.Value {
		c.This = r.searchable(c.This)
		return original(c)
	}))
}
