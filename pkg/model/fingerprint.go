package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model/internal/wire"
)

// Fingerprint is a digest of all that a reply depends on besides the Request: the endpoint with its query and headers,
// the model and its parameters. It is the same in every process, and when a credential changes.
func (c *Client) Fingerprint() string {
	m := c.config
	parts := []any{
		m.GetProtocol(), c.base.Scheme, strings.ToLower(c.base.Host), c.base.Path, m.GetId(),
		m.GetMaxOutputTokens(), m.GetEffort(), m.GetThinkingBudget(), c.extra,
	}
	if c.fallback != nil {
		parts = append(parts, c.fallback.Fingerprint())
	}
	if routing := c.routing(); len(routing) > 0 {
		parts = append(parts, routing)
	}
	sum := sha256.Sum256(wire.Marshal(parts))
	return hex.EncodeToString(sum[:])
}

// routing gives the values of the query and the headers that may choose a model or change its replies, by name.
// An unknown name counts: at worst a reply is paid for twice, where leaving it out could serve another model's.
func (c *Client) routing() map[string][]string {
	found := map[string][]string{}
	add := func(place, name, value string) {
		if !isCredential(name) && !isTraceID(name) && !strings.HasPrefix(value, "Bearer ") {
			found[place+name] = append(found[place+name], withoutCredentials(value))
		}
	}
	// url.ParseQuery would drop a pair with a semicolon or a bad escape, which is sent all the same.
	for pair := range strings.FieldsFuncSeq(c.base.RawQuery, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if unescaped, err := url.QueryUnescape(value); err == nil {
			value = unescaped
		}
		add("query ", name, value)
	}
	headers := c.config.GetHeaders()
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		add("header ", strings.ToLower(name), strings.TrimSpace(headers[name]))
	}
	return found
}

// isCredential goes by a name's end: x-portkey-api-key is a credential, and x-portkey-provider is not.
func isCredential(name string) bool {
	// These keys choose where a gateway sends the request.
	if endsIn(name, "virtualkey", "routingkey", "routekey", "modelkey", "deploymentkey") {
		return false
	}
	signsAzureURL := name == "sig" || name == "code"
	return signsAzureURL || endsIn(name,
		"key", "keyid", "token", "secret", "password", "auth", "authorization", "credential", "credentials", "cookie", "signature", "jwt")
}

// isTraceID reports whether a name is that of a label for a gateway's logs, which CI may set anew for each job.
func isTraceID(name string) bool {
	return endsIn(name, "traceid", "traceparent", "tracestate", "requestid", "correlationid")
}

// endsIn ignores letter case and the marks between words.
func endsIn(name string, endings ...string) bool {
	name = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// withoutCredentials is for a value in JSON, such as x-portkey-config, which names each model beside its key.
func withoutCredentials(value string) string {
	var object map[string]any
	if json.Unmarshal([]byte(value), &object) != nil {
		return value
	}
	dropCredentials(object)
	return string(wire.Marshal(object))
}

func dropCredentials(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropCredentials(item)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(name string, member any) bool {
			_, isText := member.(string)
			dropCredentials(member)
			return isText && isCredential(name)
		})
	}
}
