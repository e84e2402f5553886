package journal

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// largeBytes is the size from which a field goes to the content store, and its row holds only a reference.
const largeBytes = 2 << 10

// largeField is a string or bytes field that was taken out of an entry.
type largeField struct {
	entry int32
	// path is as in journalv1.Reference.
	path []int32
	text string
}

// withoutLargeFields returns a copy of an entry that lacks them. Strings are shared, so this copies little.
func withoutLargeFields(entry proto.Message) (proto.Message, []largeField) {
	entry = proto.Clone(entry)
	return entry, takeLargeFields(entry.ProtoReflect(), nil, nil)
}

func takeLargeFields(m protoreflect.Message, path []int32, taken []largeField) []largeField {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		path := append(path, int32(field.Number()))
		switch isMessage := field.Message() != nil; {
		case field.IsMap(), field.IsList() && !isMessage:
		case field.IsList():
			for i := range value.List().Len() {
				taken = takeLargeFields(value.List().Get(i).Message(), append(path, int32(i)), taken)
			}
		case isMessage:
			taken = takeLargeFields(value.Message(), path, taken)
		default:
			if text := largeText(field, value); text != "" {
				taken = append(taken, largeField{path: slices.Clone(path), text: text})
				m.Clear(field)
			}
		}
		return true
	})
	return taken
}

// largeText is empty for a value that is small, or no text.
func largeText(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch {
	case field.Kind() == protoreflect.StringKind && len(value.String()) >= largeBytes:
		return value.String()
	case field.Kind() == protoreflect.BytesKind && len(value.Bytes()) >= largeBytes:
		return string(value.Bytes())
	}
	return ""
}

// putBack sets the field at a path.
func putBack(m protoreflect.Message, path []int32, text string) error {
	for len(path) > 0 {
		field := m.Descriptor().Fields().ByNumber(protoreflect.FieldNumber(path[0]))
		switch path = path[1:]; {
		case field == nil:
			return nil // a later release's, which is ignored like any unknown field
		case field.Kind() == protoreflect.StringKind:
			m.Set(field, protoreflect.ValueOfString(text))
			return nil
		case field.Kind() == protoreflect.BytesKind:
			m.Set(field, protoreflect.ValueOfBytes([]byte(text)))
			return nil
		case field.IsList():
			m, path = m.Mutable(field).List().Get(int(path[0])).Message(), path[1:]
		default:
			m = m.Mutable(field).Message()
		}
	}
	return errors.New("a reference leads to no field")
}
