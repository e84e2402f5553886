package mcp_test

import "testing"

func TestACallerChoosesReuse(t *testing.T) {
	s := servedSite(t)
	c := connect(t, s, false, "--approval-mode", "yolo", "--reuse")
	c.call("workflow", byName).gives(`^hello world`)
	c.call("workflow", byName).gives(`(?s)^hello world.*tokens: 0 in.*reused: 2 turns`)
	c.call("workflow", `{"name":"greet","reuse":false}`).gives(`tokens: 200 in`)
	c.call("workflow", `{"name":"greet","reuse":true,"fresh":["agent-1"]}`).gives(`reused: 1 turns`)
}
