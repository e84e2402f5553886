package wire

import (
	"net/http"
	"net/url"
	"strings"
)

// On reports whether an address lies in one of the domains.
func On(address url.URL, domains ...string) bool {
	host := "." + strings.ToLower(address.Hostname())
	for _, domain := range domains {
		if strings.HasSuffix(host, "."+strings.ToLower(domain)) {
			return true
		}
	}
	return false
}

// OnAzure reports whether an address is one of Azure's model resources.
func OnAzure(address url.URL) bool {
	return On(address, "openai.azure.com", "openai.azure.us", "cognitiveservices.azure.com", "services.ai.azure.com")
}

// OpenAIAddress appends a route to a base URL, which may already end in either of OpenAI's routes.
func OpenAIAddress(base url.URL, route string) url.URL {
	path := strings.TrimSuffix(strings.TrimSuffix(base.Path, "/chat/completions"), "/responses")
	if OnAzure(base) && (path == "" || path == "/openai") {
		path = "/openai/v1"
		dropAPIVersion(&base)
	}
	base.Path = path + route
	return base
}

// WithoutDeployment moves an address of Azure's older API, which has no Responses route for a deployment, to its v1 API.
func WithoutDeployment(base url.URL) url.URL {
	if resource, _, found := strings.Cut(base.Path, "/openai/deployments/"); found {
		base.Path = resource + "/openai/v1"
		dropAPIVersion(&base)
	}
	return base
}

// dropAPIVersion is for Azure's v1 API, which refuses a dated version.
func dropAPIVersion(address *url.URL) {
	query := address.Query()
	query.Del("api-version")
	address.RawQuery = query.Encode()
}

// AuthorizeOpenAI sets the key as both of OpenAI's protocols want it. Azure takes a resource's own key in a header of its own.
func AuthorizeOpenAI(header http.Header, key Key, azure bool) {
	if key.Value == "" {
		return
	}
	header.Set("Authorization", "Bearer "+key.Value)
	if azure && !key.ShortLived {
		header.Set("Api-Key", key.Value)
	}
}
