package rest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestAMemberGetsNoExecutor(t *testing.T) {
	s := site.Parallel(t)
	started := filepath.Join(s.Root, "started")
	s.Settings(fmt.Sprintf(`{"skein": {"executors": {"mine": {"command": "touch", "args": [%q]}}}}`, started))
	v := serve(t, s)
	ana := v.as("ana", "member")
	const script = `return agent("hello", {executor: "mine"})`

	if failure := ana.finish(ana.start(script, boldest)).text("run.failures.0.error"); !strings.Contains(failure, "not available to members") {
		t.Errorf("the member's call failed with %q", failure)
	}
	ana.call("POST /v1/runs", `{"script": {"source": "return agent('hello')"}, "policy": {"executor": "mine"}}`).want(409, "")
	if s.Exists(started) {
		t.Fatal("a member started the program")
	}
	if v.finish(v.start(script)); !s.Exists(started) {
		t.Error("an admin could not start it")
	}
}
