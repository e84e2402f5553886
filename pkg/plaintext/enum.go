package plaintext

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// EnumWord is an enum value without its prefix, such as "completed". The zero value has none.
func EnumWord(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	named := values.ByNumber(value.Number())
	if named == nil || value.Number() == 0 {
		return ""
	}
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(named.Name()), prefix))
}
