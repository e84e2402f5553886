package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// client steers test/node/mcp-client.mjs, which is connected to `skein mcp`.
type client struct {
	t       *testing.T
	process *site.Process
	orders  io.WriteCloser
	read    int
	// progress holds the messages of the progress notifications read so far.
	progress []string
}

type event struct {
	Tools []struct {
		Name        string
		InputSchema struct{ Properties map[string]any }
	}
	Progress *struct{ Message string }
	Elicit   *struct{ Message string }
	Result   *struct {
		IsError bool
		Content []struct{ Text string }
	}
	Error string
}

func connect(t *testing.T, s *site.Site, elicits bool, flags ...string) *client {
	t.Helper()
	command := s.Node("mcp-client.mjs", append([]string{fmt.Sprint(elicits), s.Command().Path, "mcp"}, flags...)...)
	orders, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return &client{t: t, process: s.Launch(command), orders: orders}
}

func (c *client) order(format string, args ...any) *client {
	c.t.Helper()
	if _, err := fmt.Fprintf(c.orders, format+"\n", args...); err != nil {
		c.t.Fatalf("%v\n%s", err, c.process.Output())
	}
	return c
}

func (c *client) call(tool, arguments string) *client {
	c.t.Helper()
	return c.order(`{"call":%q,"arguments":%s}`, tool, arguments)
}

// next returns the next event that is not progress.
func (c *client) next() event {
	c.t.Helper()
	for {
		line := c.process.Await(fmt.Sprintf(`^(?:.*\n){%d}(\{.*)\n`, c.read))[1]
		c.read++
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			c.t.Fatalf("%v in %s", err, line)
		}
		if e.Progress == nil {
			return e
		}
		c.progress = append(c.progress, e.Progress.Message)
	}
}

// asked checks that the user is asked, and answers. With no answer the user declines.
func (c *client) asked(pattern, answer string) *client {
	c.t.Helper()
	if e := c.next(); e.Elicit == nil || !regexp.MustCompile(pattern).MatchString(e.Elicit.Message) {
		c.t.Fatalf("want a question that matches %q:\n%s", pattern, c.process.Output())
	}
	if answer == "" {
		return c.order(`{"reply":{"action":"decline"}}`)
	}
	return c.order(`{"reply":{"action":"accept","content":{"answer":%q}}}`, answer)
}

func (c *client) gives(pattern string) string { c.t.Helper(); return c.result(false, pattern) }
func (c *client) fails(pattern string) string { c.t.Helper(); return c.result(true, pattern) }

// result checks the call's result, and returns the run id in it, if any.
func (c *client) result(isError bool, pattern string) string {
	c.t.Helper()
	e := c.next()
	if e.Result == nil || e.Result.IsError != isError || !regexp.MustCompile(pattern).MatchString(e.Result.Content[0].Text) {
		c.t.Fatalf("want a result (isError: %v) that matches %q:\n%s", isError, pattern, c.process.Output())
	}
	return regexp.MustCompile(`wf_[0-9a-f]+`).FindString(e.Result.Content[0].Text)
}
