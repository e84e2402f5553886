package agent

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/tools"
)

func TestTooManyToolsAreLookedUp(t *testing.T) {
	b := newBench(t)
	var names []string
	for i := range 300 {
		name := fmt.Sprint("mcp__big__tool_", i)
		names = append(names, name)
		b.tool(name, func(context.Context) (tools.Result, error) { return tools.Result{Text: name}, nil })
	}
	search := func(query any) scripted.Reply {
		return scripted.Use(toolSearch, map[string]string{"query": fmt.Sprint(query, " ")})
	}
	b.On("task", search("nothing"), search("TOOL_29"), search(names), search(names[0]), use(names[0]), scripted.Say("{tool}"))
	equal(t, "answer", b.run().Text, names[0])

	requests := b.Requests("")
	if got, want := requests[0].ToolNames(), []string{"read", "write", toolSearch}; !slices.Equal(got, want) {
		t.Errorf("the first request has the tools %v, want %v", got, want)
	}
	mentions(t, requests[0].Tools[2].Description, names[299])
	mentions(t, requests[1].LastTool, "no tool matches")
	equal(t, "the closest match", requests[2].ToolNames()[3], names[29])
	equal(t, "tools after asking for all", len(requests[3].Tools), maxTools)
	equal(t, "the latest found is sent", slices.Contains(requests[4].ToolNames(), names[0]), true)
}

func TestALowerLimitOnToolsHasTheRestLookedUp(t *testing.T) {
	b := newBench(t)
	for i := range 20 {
		b.tool(fmt.Sprint("mcp__big__tool_", i), func(context.Context) (tools.Result, error) { return tools.Result{}, nil })
	}
	b.On("task", scripted.Say("done"))
	b.Once("task", scripted.Reply{Status: 400, Text: "'tools' : maximum number of items is 10"})
	equal(t, "answer", b.run().Text, "done")
	if got, want := b.last().ToolNames(), []string{"read", "write", toolSearch}; !slices.Equal(got, want) {
		t.Errorf("the retry has the tools %v, want %v", got, want)
	}
}
