package apijson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Decode reads a request, in which a field that holds JSON text may be given as the plain value.
func Decode(body []byte, into proto.Message, options protojson.UnmarshalOptions) error {
	body = bytes.TrimSpace(body)
	if len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return errors.New("the body must be JSON in UTF-8")
	}
	if body[0] != '{' {
		return fmt.Errorf("the body must be a JSON object, and it starts with %+q", bytes.Runes(body[:min(len(body), utf8.UTFMax)])[0])
	}
	if !json.Valid(body) {
		return fmt.Errorf("the body is not valid JSON: %w", json.Unmarshal(body, new(struct{})))
	}
	// The body is not changed from here on, so the string can share its bytes.
	object := gjson.Parse(unsafe.String(unsafe.SliceData(body), len(body)))
	walk := requestWalk{budget: MaxValues}
	if walk.object(object, into.ProtoReflect().Descriptor(), 0); walk.err != nil {
		return walk.err
	}
	body = walk.rewrite(body)
	if err := options.Unmarshal(body, into); err != nil {
		return cmp.Or(misfit(body, into.ProtoReflect().Type(), options), err)
	}
	return nil
}

// misfit names the member that protojson refused, and what it should be.
// protojson gives only a column, of text that may have been rewritten.
func misfit(object []byte, message protoreflect.MessageType, options protojson.UnmarshalOptions) error {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // it has parsed before
	for _, name := range slices.Sorted(maps.Keys(members)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: members[name]})
		if options.Unmarshal(alone, message.New().Interface()) == nil {
			continue
		}
		fields := message.Descriptor().Fields()
		field := cmp.Or(fields.ByJSONName(name), fields.ByTextName(name))
		if field == nil {
			return fmt.Errorf("%s is an unknown field", name)
		}
		if ours(field.Message()) && field.Cardinality() != protoreflect.Repeated && members[name][0] == '{' {
			if err := misfit(members[name], message.New().Get(field).Message().Type(), options); err != nil {
				return fmt.Errorf("%s.%w", name, err)
			}
		}
		return fmt.Errorf("%s must be %s", name, shape(field))
	}
	return nil
}

func shape(field protoreflect.FieldDescriptor) string {
	var one string
	switch {
	case field.IsMap():
		return "an object whose members are each " + shape(field.MapValue())
	case ours(field.Message()):
		one = "an object with fields among " + names(field.Message().Fields(), protoreflect.FieldDescriptor.JSONName)
	case field.Message() != nil:
		one = "a " + string(field.Message().Name())
	case field.Enum() != nil:
		one = "one of " + names(field.Enum().Values(), func(v protoreflect.EnumValueDescriptor) string { return string(v.Name()) })
	default:
		one = "of type " + field.Kind().String()
	}
	if field.IsList() {
		return "a list, each item " + one
	}
	return one
}

func names[T any](list interface {
	Len() int
	Get(int) T
}, name func(T) string,
) string {
	all := make([]string, list.Len())
	for i := range all {
		all[i] = name(list.Get(i))
	}
	return strings.Join(all, ", ")
}

// ours tells Skein's messages from the well-known ones, which have JSON forms of their own.
func ours(message protoreflect.MessageDescriptor) bool {
	return message != nil && strings.HasPrefix(string(message.FullName()), "skein.")
}
