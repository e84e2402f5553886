package model

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/wire"
)

// checkToolsArrived finds a fault with an answer from llama.cpp if the model never saw its tools. That server
// drops them without a word when the chat template has no place for them, and the model then makes up what it could not read.
func (c *Client) checkToolsArrived(ctx context.Context, r *Request, e envelope, response http.Header) *wire.Fault {
	if len(r.Tools) == 0 || response.Get("Server") != "llama.cpp" || c.learned.showsTools.Load() {
		return nil
	}
	const probe = "probe_tool"
	body := wire.Marshal(map[string]any{
		"model":    c.ID(),
		"messages": []any{map[string]string{"role": "user", "content": "Hello"}},
		"tools": []any{map[string]any{
			"type":     "function",
			"function": map[string]any{"name": probe, "description": "", "parameters": map[string]string{"type": "object"}},
		}},
	})
	address := c.base
	address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), "/v1") + "/apply-template"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return transportFault(err)
	}
	request.Header = c.header(e.route, e.key)
	rendered, err := c.pool.http.Do(request)
	if err != nil {
		return nil // the answer stands, and the next one is checked
	}
	defer rendered.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(rendered.Body, maxErrorBytes))
	if prompt := gjson.GetBytes(text, "prompt"); prompt.Exists() && !strings.Contains(prompt.Str, probe) {
		const advice = "its chat template leaves the tools out; give llama-server another with --chat-template-file"
		return &wire.Fault{Kind: wire.NoTools, Message: advice}
	}
	c.learned.showsTools.Store(true)
	return nil
}
