package apijson

import (
	"cmp"
	"fmt"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/pkg/plaintext"
)

// MaxValues bounds the fields and list items of a request, each of which costs far more decoded than sent.
// A field that holds JSON text, such as args, counts as one.
const MaxValues = 100_000

// maxDepth bounds how often a byte is scanned, which is once for each level around it.
const maxDepth = 32

// ErrTooManyValues is a request beyond MaxValues.
var ErrTooManyValues = fmt.Errorf("a request may hold %d fields and list items at most", MaxValues)

// requestWalk goes through a request's valid JSON without copying it. It counts the values,
// and finds the members that give a JSON-text field as a plain value.
type requestWalk struct {
	budget int
	plain  []plainMember
	err    error
}

type plainMember struct{ name, value gjson.Result }

// object walks an object or a list. message is nil where the contract says nothing of its members.
func (w *requestWalk) object(container gjson.Result, message protoreflect.MessageDescriptor, depth int) {
	if depth > maxDepth {
		w.err = fmt.Errorf("a request may be nested %d deep at most", maxDepth)
		return
	}
	container.ForEach(func(name, value gjson.Result) bool {
		if w.budget--; w.budget < 0 {
			w.err = cmp.Or(w.err, ErrTooManyValues)
			return false
		}
		var nested protoreflect.MessageDescriptor
		if message != nil && container.IsObject() {
			if message.Fields().ByJSONName(name.Str+"Json") != nil {
				if container.Get(name.Str + "Json").Exists() {
					w.err = fmt.Errorf("give either %s or %[1]sJson", name.Str)
				}
				w.plain = append(w.plain, plainMember{name, value})
				return w.err == nil
			}
			if field := message.Fields().ByJSONName(name.Str); field != nil && ours(field.Message()) && !field.IsMap() {
				nested = field.Message()
			}
		}
		if value.Type == gjson.JSON {
			w.object(value, nested, depth+1)
		}
		return w.err == nil
	})
}

// rewrite turns `"args": VALUE` into `"argsJson": "VALUE"`. The value's text is kept,
// and with it the order of its keys and the digits of its numbers.
func (w *requestWalk) rewrite(body []byte) []byte {
	if len(w.plain) == 0 {
		return body
	}
	rewritten, done := make([]byte, 0, len(body)+len(body)/4), 0
	for _, member := range w.plain {
		rewritten = append(rewritten, body[done:member.name.Index]...)
		rewritten = append(rewritten, plaintext.Quote(member.name.Str+"Json")+":"...)
		rewritten = gjson.AppendJSONString(rewritten, member.value.Raw)
		done = member.value.Index + len(member.value.Raw)
	}
	return append(rewritten, body[done:]...)
}
