package rpc_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/pkg/rpc"
)

func FuzzOnlyTheTokenIsAuthorized(f *testing.F) {
	f.Add("bearer  secret ", "secret")
	f.Add("Bearer ", "")
	f.Add("Basic secret", "secret")
	f.Fuzz(func(t *testing.T, header, token string) {
		isBearer := strings.HasPrefix(strings.ToLower(header), "bearer ")
		namesToken := token != "" && isBearer && strings.TrimSpace(header[len("bearer "):]) == token
		if got := rpc.Authorized(header, token); got != namesToken {
			t.Fatalf("authorized = %t", got)
		}
	})
}
