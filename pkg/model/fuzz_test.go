package model

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Whatever a server sends, the turn can be stored and sent back as valid JSON.
func FuzzReply(f *testing.F) {
	f.Add(thinkingTurn, true)
	f.Add(events(delta(`"content":"<think>a</think>b","reasoning_details":[{"type":"reasoning.text","text":"x"}]`), finish("stop"), done), false)
	f.Add(events(call(`"index":0,"id":"x","function":{"name":"f","arguments":{"a":"`+"\xff"+`"}},"extra_content":{"s":1}`), done), false)
	f.Add(`{"choices":[{"message":{"content":[{"text":"a"}]},"finish_reason":"length"}]}`, false)
	pool := NewPool()
	f.Fuzz(func(t *testing.T, response string, useAnthropic bool) {
		config := &configv1.Model{Id: "m"}
		if useAnthropic {
			config.Protocol = configv1.Protocol_PROTOCOL_ANTHROPIC
		}
		client := pool.Client(config)
		reply := &draft{progress: func(Activity) {}}
		if readReply(strings.NewReader(response), client.protocol.newDecoder(reply), reply) != nil {
			return
		}
		conversation := client.Begin()
		turn := conversation.accept(reply)
		if _, err := proto.Marshal(turn); err != nil {
			t.Fatal(err)
		}
		reader, _ := conversation.encode(&Request{Messages: after(turn)}, quirks{}).open()
		if sent, _ := io.ReadAll(reader); !json.Valid(sent) {
			t.Fatalf("sent back %s", sent)
		}
	})
}

func FuzzClassify(f *testing.F) {
	f.Add(429, "1.5", `[{"error":{"code":429,"message":"retry in 2m3s","metadata":{"raw":"x"}}}]`)
	f.Add(0, "Fri, 01 Jan 2100 00:00:00 GMT", `{"detail":"regain access on 2030-01-01 at 00:00 UTC"}`)
	client := NewPool().Client(&configv1.Model{Id: "m", ApiKey: testKey})
	f.Fuzz(func(t *testing.T, status int, retryAfter, body string) {
		failed := classify(status, http.Header{"Retry-After": {retryAfter}}, []byte(body+testKey))
		if text := client.outage(failed).Error(); failed.wait < 0 || !utf8.ValidString(text) || strings.Contains(text, testKey) {
			t.Fatalf("wait %s, message %q", failed.wait, text)
		}
	})
}
