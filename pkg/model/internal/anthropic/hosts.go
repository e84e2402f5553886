package anthropic

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/skein/skein/pkg/model/internal/wire"
)

// host is whose flavour of the API an endpoint has.
type host int

const (
	// gateway is any server that copies Anthropic's own API.
	gateway host = iota
	direct
	azure
	vertex
	// bedrockMessages is the same API with a bearer token, and bedrockInvoke AWS's own route and framing.
	bedrockMessages
	bedrockInvoke
)

// hostOf goes by the path where it can, so that a proxy in front of a cloud is known too.
func hostOf(base url.URL) host {
	onBedrock := wire.ContainsAny(strings.ToLower(base.Hostname()), "bedrock-runtime", "bedrock-mantle")
	switch {
	case strings.Contains(base.Path, "/projects/") && strings.Contains(base.Path, "/locations/"):
		return vertex
	case onBedrock && strings.HasPrefix(base.Path, "/anthropic"):
		return bedrockMessages
	case onBedrock, strings.HasSuffix(base.Path, "/model"):
		return bedrockInvoke
	case wire.OnAzure(base):
		return azure
	case wire.On(base, "anthropic.com"):
		return direct
	}
	return gateway
}

func (p Protocol) Address(base url.URL, modelID string) url.URL {
	switch p.host {
	case vertex:
		location, _, _ := strings.Cut(base.Path, "/publishers/")
		return withModel(base, location+"/publishers/anthropic/models/", modelID, ":streamRawPredict")
	case bedrockInvoke:
		return withModel(base, strings.TrimSuffix(base.Path, "/model")+"/model/", modelID, "/invoke-with-response-stream")
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/messages"), "/v1") + "/v1/messages"
	return base
}

// withModel keeps an id to one segment of the path: a script chooses it, and an ARN has slashes.
func withModel(base url.URL, before, modelID, after string) url.URL {
	base.Path, base.RawPath = before+modelID+after, (&url.URL{Path: before}).EscapedPath()+url.PathEscape(modelID)+after
	return base
}

func (p Protocol) Authorize(header http.Header, key wire.Key) {
	if p.host != vertex && p.host != bedrockInvoke {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	if key.Value == "" {
		return
	}
	onlyBearer := p.host >= vertex || p.host == azure && key.ShortLived
	// A gateway may want a short-lived key in either header.
	if onlyBearer || p.host == gateway && key.ShortLived {
		header.Set("Authorization", "Bearer "+key.Value)
	}
	if !onlyBearer {
		header.Set("X-Api-Key", key.Value)
	}
}

// options begins a body. The clouds have the model in the address, and the API's version in the body.
func (h host) options(modelID string) map[string]any {
	switch h {
	case vertex:
		return map[string]any{"anthropic_version": "vertex-2023-10-16", "stream": true}
	case bedrockInvoke:
		return map[string]any{"anthropic_version": "bedrock-2023-05-31"}
	}
	return map[string]any{"model": modelID, "stream": true}
}
