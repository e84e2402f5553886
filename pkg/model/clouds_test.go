package model

import (
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/pkg/model/internal/wire"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// These addresses are only worked out. Nothing is sent to them.
func TestCloudAddressesAndKeys(t *testing.T) {
	const bearer, azure, claude = "Authorization", "Api-Key", "X-Api-Key"
	const vertex = "https://aiplatform.googleapis.com/v1/projects/p/locations/global"
	pool := NewPool()
	defer pool.Close()
	for _, tc := range []struct {
		anthropic         bool
		base, id, address string
		key, token        []string
	}{
		{false, "https://api.openai.com/v1", "m", "https://api.openai.com/v1/responses", []string{bearer}, []string{bearer}},
		{false, "https://api.openai.com/v1/chat/completions", "m", "https://api.openai.com/v1/chat/completions", []string{bearer}, []string{bearer}},
		{false, "https://r.openai.azure.com/?api-version=1", "m", "https://r.openai.azure.com/openai/v1/responses", []string{bearer, azure}, []string{bearer}},
		{
			false, "https://r.openai.azure.com/openai/deployments/d?api-version=1", "m",
			"https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1", []string{bearer, azure}, []string{bearer},
		},
		{false, vertex + "/endpoints/openapi", "google/g", vertex + "/endpoints/openapi/chat/completions", []string{bearer}, []string{bearer}},
		{true, vertex, "c@1", vertex + "/publishers/anthropic/models/c@1:streamRawPredict", []string{bearer}, []string{bearer}},
		{
			true, "https://bedrock-runtime.us-east-1.amazonaws.com", "arn:a/b",
			"https://bedrock-runtime.us-east-1.amazonaws.com/model/arn:a%2Fb/invoke-with-response-stream", []string{bearer}, []string{bearer},
		},
		{true, "https://bedrock-mantle.r.api.aws/anthropic", "m", "https://bedrock-mantle.r.api.aws/anthropic/v1/messages", []string{bearer}, []string{bearer}},
		{true, "https://r.services.ai.azure.com/anthropic", "m", "https://r.services.ai.azure.com/anthropic/v1/messages", []string{claude}, []string{bearer}},
		{true, "https://api.anthropic.com", "m", "https://api.anthropic.com/v1/messages", []string{claude}, []string{claude}},
	} {
		config := &configv1.Model{Id: tc.id, BaseUrl: tc.base, ApiKey: testKey, Protocol: OpenAIProtocolAt(tc.base)}
		if tc.anthropic {
			config.Protocol = configv1.Protocol_PROTOCOL_ANTHROPIC
		}
		client := pool.Client(config)
		route := client.route(client.initial)
		holding := func(header http.Header) (names []string) {
			for _, name := range []string{bearer, azure, claude} {
				if header.Get(name) != "" {
					names = append(names, name)
				}
			}
			return names
		}
		equal(t, "address", route.url, tc.address)
		equal(t, tc.base+": a key's headers", holding(client.header(route, "")), tc.key)
		equal(t, tc.base+": a token's headers", holding(client.header(route, "token")), tc.token)
	}
}

func TestClaudeOnVertex(t *testing.T) {
	e := serveAnthropic(t, respond(200, thinkingTurn))
	e.config.BaseUrl += "/v1/projects/p/locations/global"
	equal(t, "text", e.answer(t, Request{}).Text, "Looking.")
	equal(t, "body", e.sent(0, "[anthropic_version,model,stream]").Raw, `["vertex-2023-10-16",true]`)
}

// frame is one message of AWS's event stream, with headers as names and values in turn.
func frame(payload []byte, headers ...string) string {
	var encoded []byte
	for i := 0; i < len(headers); i += 2 {
		encoded = append(append(append(encoded, byte(len(headers[i]))), headers[i]...), 7)
		encoded = append(binary.BigEndian.AppendUint16(encoded, uint16(len(headers[i+1]))), headers[i+1]...)
	}
	out := binary.BigEndian.AppendUint32(nil, uint32(16+len(encoded)+len(payload)))
	out = binary.BigEndian.AppendUint32(out, uint32(len(encoded)))
	out = append(append(binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out)), encoded...), payload...)
	return string(binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out)))
}

func TestClaudeOnBedrock(t *testing.T) {
	var frames []string
	for line := range strings.Lines(thinkingTurn) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			frames = append(frames, frame(wire.Marshal(map[string][]byte{"bytes": []byte(data)}), ":event-type", "chunk", ":message-type", "event"))
		}
	}
	framed := func(body string) http.HandlerFunc {
		return respond(200, body, "Content-Type", "application/vnd.amazon.eventstream")
	}
	whole := strings.Join(frames, "")
	e := serveAnthropic(t,
		framed(frames[0]+frame([]byte(`{"message":"Too many"}`), ":message-type", "exception", ":exception-type", "throttlingException")),
		framed(strings.Replace(whole, "chunk", "chonk", 1)), framed(whole[:len(whole)/2]), framed(whole))
	e.config.BaseUrl += "/model"
	turn := e.answer(t, Request{})
	equal(t, "text", turn.Text, "Looking.")
	equal(t, "requests", e.count(), 4)
	equal(t, "throttled", e.pool.Client(e.config).limiter.limit > 0, true)
	equal(t, "path", e.requests[0].URL.Path, "/model/m/invoke-with-response-stream")
	equal(t, "body", e.sent(0, "[anthropic_version,model,stream]").Raw, `["bedrock-2023-05-31"]`)
}

func TestAKeyCommandRunsOnceAndAgainWhenItsKeyIsRefused(t *testing.T) {
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer short-lived-2" {
			sayOK()(w, r)
		} else {
			complain(401, "expired")(w, r)
		}
	})
	runs := filepath.Join(t.TempDir(), "runs")
	e.config.KeyCommand = `echo >> '` + runs + `'; echo "short-lived-$(grep -c '' '` + runs + `')"`
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if _, err := e.ask(t, Request{}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	lines, _ := os.ReadFile(runs)
	equal(t, "runs", len(lines), 2)
}

func TestAKeyCommandThatGivesNoKeyPauses(t *testing.T) {
	for command, says := range map[string]string{
		"echo log in first >&2; exit 3": "exit status 3: log in first", "true": "must print the key", "echo Welcome; echo printed-key": "one line",
		"echo printed-key": "bad key [redacted]",
	} {
		e := serve(t, complain(401, "bad key printed-key"))
		e.config.KeyCommand = command
		_, err := e.ask(t, Request{})
		if as[*Outage](t, err).Kind != BadKey || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "printed-key") {
			t.Errorf("%s: %v; want %q, and no key", command, err, says)
		}
	}
}
