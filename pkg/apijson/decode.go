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
	body, err := quoteJSONFields(body, into.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	if err := options.Unmarshal(body, into); err != nil {
		return cmp.Or(misfit(body, into.ProtoReflect().Type(), options), err)
	}
	return nil
}

// misfit names the member that protojson refused, and what it should be. protojson gives only a column, of text that may have been rewritten.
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

// quoteJSONFields turns `"args": VALUE` into `"argsJson": "VALUE"`, for any field
// named so. The value's text is kept, and with it the order of its keys and the digits of its numbers.
func quoteJSONFields(object []byte, message protoreflect.MessageDescriptor) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, fmt.Errorf("the body is not valid JSON: %w", err)
	}
	changed := false
	quoted := make(map[string]json.RawMessage, len(members))
	for name, value := range members {
		var err error
		if message.Fields().ByJSONName(name+"Json") != nil {
			if members[name+"Json"] != nil {
				return nil, fmt.Errorf("give either %s or %[1]sJson", name)
			}
			name, changed = name+"Json", true
			value, err = json.Marshal(string(value))
		} else if field := message.Fields().ByJSONName(name); field != nil && ours(field.Message()) && !field.IsMap() && value[0] == '{' {
			value, err = quoteJSONFields(value, field.Message())
			changed = changed || !bytes.Equal(value, members[name])
		}
		if err != nil {
			return nil, err
		}
		quoted[name] = value
	}
	if !changed {
		return object, nil
	}
	return json.Marshal(quoted)
}

// ours tells Skein's messages from the well-known ones, which have JSON forms of their own.
func ours(message protoreflect.MessageDescriptor) bool {
	return message != nil && strings.HasPrefix(string(message.FullName()), "skein.")
}
