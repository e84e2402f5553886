package vm

import "github.com/dop251/goja"

// searchable gives a string in the form that a regular expression can step through in linear time, and any other value as it is.
// At each step goja compares the text with the one it last searched. Outside ASCII that goes
// letter by letter, unless the text came from Go, which sees at once that it is the same.
func searchable(js *goja.Runtime, v goja.Value) goja.Value {
	if goja.IsString(v) {
		if imported := js.ToValue(v.String()); imported.StrictEquals(v) { // half a surrogate pair does not survive Go
			return imported
		}
	}
	return v
}

// makeSearchable applies searchable to the long texts that a script is most likely to search: an answer, or a command's output.
func makeSearchable(js *goja.Runtime, result goja.Value) goja.Value {
	if object, ok := result.(*goja.Object); ok && object.ClassName() == "Object" {
		for _, name := range object.Keys() {
			if name == "stdout" || name == "stderr" {
				_ = object.Set(name, searchable(js, object.Get(name))) // a plain property
			}
		}
	}
	return searchable(js, result)
}
