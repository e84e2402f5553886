package rpc

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// Detailed returns a status that carries a message for programs.
func Detailed(code codes.Code, message string, detail protoadapt.MessageV1) error {
	detailed, err := status.New(code, message).WithDetails(detail)
	if err != nil {
		return err
	}
	return detailed.Err()
}

// Reasoned returns a status with a word that programs can act on. REST gives it as `code`.
func Reasoned(code codes.Code, reason, message string) error {
	return Detailed(code, message, &errdetails.ErrorInfo{Reason: reason, Domain: "skein"})
}

// Detail finds a detail of type T on an error from a service.
func Detail[T proto.Message](err error) (T, bool) {
	for _, detail := range status.Convert(err).Details() {
		if found, ok := detail.(T); ok {
			return found, true
		}
	}
	var none T
	return none, false
}
