package accessv1

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// RoleOf is the role that a method declares. It is unspecified for one that is not public.
func RoleOf(method protoreflect.MethodDescriptor) Role {
	return proto.GetExtension(method.Options(), E_Role).(Role)
}

// FieldIn is the field of a request that holds the resource, or nil.
func (r Resource) FieldIn(request protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	fields := request.Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); proto.GetExtension(field.Options(), E_Resource) == r {
			return field
		}
	}
	return nil
}
