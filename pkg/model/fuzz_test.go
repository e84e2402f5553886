package model

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/model/internal/wire"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Whatever a server sends, the turn can be stored and sent back as valid JSON.
func FuzzReply(f *testing.F) {
	f.Add(thinkingTurn, uint8(2))
	f.Add(events(delta(`"content":"<think>a</think>b","reasoning_details":[{"type":"reasoning.text","text":"x"}]`), finish("stop"), done), uint8(1))
	f.Add(events(call(`"index":0,"id":"x","function":{"name":"f","arguments":{"a":"`+"\xff"+`"}},"extra_content":{"s":1}`), done), uint8(1))
	f.Add(`{"choices":[{"message":{"content":[{"text":"a"}]},"finish_reason":"length"}]}`, uint8(1))
	f.Add(completed(reasoningItem, callItem, messageItem("a")), uint8(3))
	pool := NewPool()
	f.Fuzz(func(t *testing.T, response string, protocol uint8) {
		config := &configv1.Model{Id: "m", Protocol: configv1.Protocol(protocol % 4)}
		client := pool.Client(config)
		reply := &wire.Draft{Progress: func(wire.Progress) {}}
		if client.initial.Read(&http.Response{Body: io.NopCloser(strings.NewReader(response))}, reply) != nil {
			return
		}
		conversation := client.Begin()
		turn := conversation.accept(reply)
		if _, err := proto.Marshal(turn); err != nil {
			t.Fatal(err)
		}
		sent := append(conversation.encode(&Request{Messages: after(turn)}, client.initial), []byte("]}")).Bytes()
		if !json.Valid(sent) {
			t.Fatalf("sent back %s", sent)
		}
	})
}

func FuzzClassify(f *testing.F) {
	f.Add(429, "1.5", `[{"error":{"code":429,"message":"retry in 2m3s","metadata":{"raw":"x"}}}]`)
	f.Add(0, "Fri, 01 Jan 2100 00:00:00 GMT", `{"detail":"regain access on 2030-01-01 at 00:00 UTC"}`)
	client := NewPool().Client(&configv1.Model{Id: "m", ApiKey: testKey})
	f.Fuzz(func(t *testing.T, status int, retryAfter, body string) {
		failed := wire.Classify(status, http.Header{"Retry-After": {retryAfter}}, []byte(body+testKey))
		if text := client.outage(failed).Error(); failed.Wait < 0 || !utf8.ValidString(text) || strings.Contains(text, testKey) {
			t.Fatalf("wait %s, message %q", failed.Wait, text)
		}
	})
}
