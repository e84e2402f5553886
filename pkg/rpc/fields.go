package rpc

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// HasFieldsWithin counts the fields of an encoded message before it is built: two bytes on the
// wire can stand for a message that takes a hundred in memory. It leaves malformed input to Unmarshal.
func HasFieldsWithin(wire []byte, message protoreflect.MessageDescriptor, limit int) bool {
	return fits(wire, message, &limit)
}

// fits takes one from the budget for each field, and reports whether it lasted.
func fits(wire []byte, message protoreflect.MessageDescriptor, budget *int) bool {
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return true
		}
		if *budget--; *budget < 0 {
			return false
		}
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			nested, _ := protowire.ConsumeBytes(wire[protowire.SizeTag(number):size])
			if !fits(nested, field.Message(), budget) {
				return false
			}
		}
		wire = wire[size:]
	}
	return true
}
