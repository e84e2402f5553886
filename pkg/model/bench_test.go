package model

import (
	"fmt"
	"strings"
	"testing"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// BenchmarkEncode renders every request of an agent that reads 200 files of 18 KB.
func BenchmarkEncode(b *testing.B) {
	messages, file := []*agentv1.Message{user("hello")}, strings.Repeat("a line of a file\n", 1100)
	for i := range 200 {
		id := fmt.Sprint("call_", i)
		messages = append(messages,
			&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, ToolCalls: []*agentv1.ToolCall{{Id: id, Name: "read_file", ArgumentsJson: "{}"}}},
			&agentv1.Message{Role: agentv1.Role_ROLE_TOOL, ToolCallId: id, Text: file})
	}
	pool := NewPool()
	defer pool.Close()
	for protocol := configv1.Protocol_PROTOCOL_OPENAI; protocol <= configv1.Protocol_PROTOCOL_RESPONSES; protocol++ {
		client := pool.Client(&configv1.Model{Id: "m", Protocol: protocol})
		b.Run(protocol.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				conversation := client.Begin()
				for n := 1; n <= len(messages); n += 2 {
					conversation.encode(&Request{Messages: messages[:n]}, client.initial)
				}
			}
		})
	}
}
