package triggers

import (
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
)

func TestWhenAFiringIsGivenUp(t *testing.T) {
	failedFetch := rpc.Detailed(codes.FailedPrecondition, "cannot check out main", &errdetails.RetryInfo{})
	for _, c := range []struct {
		err        error
		failingFor time.Duration
		want       bool
	}{
		{status.Error(codes.FailedPrecondition, "no model is set"), 0, true},
		{status.Error(codes.Unavailable, "the runner is away"), time.Hour, false},
		{failedFetch, time.Minute, false},
		{failedFetch, time.Hour, true},
	} {
		if got := isFinal(c.err, c.failingFor); got != c.want {
			t.Errorf("isFinal(%v, %v) = %v", c.err, c.failingFor, got)
		}
	}
}
