package rpc

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Reasoned returns a status with a word that programs can act on. REST gives it as `code`.
func Reasoned(code codes.Code, reason, message string) error {
	detailed, err := status.New(code, message).WithDetails(&errdetails.ErrorInfo{Reason: reason, Domain: "skein"})
	if err != nil {
		return err
	}
	return detailed.Err()
}
