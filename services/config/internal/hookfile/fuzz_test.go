package hookfile

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// Each hook that is accepted has an event, a command and time to run it, and can be sent to the runner.
func FuzzParse(f *testing.F) {
	f.Add(`{"pretooluse":[{"matcher":"bash|Edit","hooks":[{"command":"x","timeout":5000,"if":"Bash(git *)","env":{"A":"b"}}]}]}`, true)
	f.Add(`{"Stop":[null,{"hooks":[1,{"type":"http"},{"command":"x","timeout":1e999}]}],"Other":{}}`, false)
	f.Fuzz(func(t *testing.T, text string, isQwen bool) {
		document, err := jsonc.Parse(plaintext.Valid(text))
		if err != nil {
			return
		}
		base := &configv1.Hook{Dialect: configv1.Dialect_DIALECT_CLAUDE_CODE}
		if isQwen {
			base.Dialect = configv1.Dialect_DIALECT_QWEN_CODE
		}
		for _, hook := range Parse(document.Members, base, func(_, _, _ string) {}) {
			if _, err := proto.Marshal(hook); err != nil || hook.Event == "" || hook.Command == "" || hook.TimeoutMs < 0 {
				t.Fatalf("hook = %v, %v", hook, err)
			}
		}
	})
}
