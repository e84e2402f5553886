package apijson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Decode reads a request, in which a field that holds JSON text may be given as the plain value.
func Decode(body []byte, into proto.Message, options protojson.UnmarshalOptions) error {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return errors.New("the body must be JSON in UTF-8")
	}
	if body[0] != '{' {
		return errors.New("the body must be a JSON object")
	}
	body, err := quoteJSONFields(body, into.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	return options.Unmarshal(body, into)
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
		return object, nil // so that an error's line and column are the caller's
	}
	return json.Marshal(quoted)
}

// ours tells Skein's messages from the well-known ones, which have JSON forms of their own.
func ours(message protoreflect.MessageDescriptor) bool {
	return message != nil && strings.HasPrefix(string(message.FullName()), "skein.")
}
