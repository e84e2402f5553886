package wire

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// errorBody is an error in any of the shapes that providers use.
type errorBody struct {
	message string
	// cause is the message of the provider behind a gateway.
	cause string
	// labels are the codes and types, in lower case, the most exact first.
	labels []string
	// status is an HTTP status that the body names.
	status int
}

func readError(body []byte) errorBody {
	said, wrapped := readOneError(body)
	if inner, _ := readOneError([]byte(wrapped)); inner.message != "" {
		said.cause, said.labels = inner.message, append(inner.labels, said.labels...)
	}
	return said
}

// readOneError also returns the error that a gateway passes on.
func readOneError(body []byte) (said errorBody, wrapped string) {
	if !gjson.ValidBytes(body) {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			return errorBody{message: "a web page, not an API's answer"}, ""
		}
		return errorBody{message: string(body)}, ""
	}
	fields := gjson.ParseBytes(body)
	if fields.IsArray() {
		fields = fields.Get("0")
	}
	if inner := fields.Get("error"); inner.IsObject() {
		fields = inner
	}
	for _, name := range []string{"code", "type", "status", "status_code"} {
		if value := fields.Get(name); value.Int() >= 400 && value.Int() < 600 {
			said.status = int(value.Int())
		} else if value.Str != "" {
			said.labels = append(said.labels, strings.ToLower(value.Str))
		}
	}
	said.message = cmp.Or(fields.Get("message").Str, fields.Get("error").Str, fields.Get("detail").Str, string(body))
	// OpenRouter's own message only says that the provider behind it failed. LiteLLM's starts with a class name.
	if wrapped = fields.Get("metadata.raw").Str; wrapped != "" {
		said.message += " " + wrapped
	} else if strings.HasPrefix(said.message, "litellm.") {
		_, wrapped, _ = strings.Cut(said.message, "Exception - ")
		if start := strings.IndexByte(wrapped, '{'); start >= 0 && start <= len("b'") {
			wrapped = gjson.Parse(wrapped[start:]).Get("[@this].0").Raw // without the notes that follow the object
		}
	}
	return said, wrapped
}

// quotationPattern finds where a quotation starts: a brace, or an opening quote with a space before the next.
// A quoted name, such as 'tool_choice', is no quotation.
var quotationPattern = lazily(`\{|(?:^|[\s=:(\[])(?:"[^"\s]*\s|'[^'\s]*\s|` + "`[^`\\s]*\\s|```)")

// ownWords is the start of a message, up to anything that it quotes.
func ownWords(message string) string {
	const longest = 800
	message = message[:min(len(message), longest)]
	if quotation := quotationPattern().FindStringIndex(message); quotation != nil {
		return message[:quotation[0]]
	}
	return message
}

// leadingClause ends at the first colon, as what follows one may be quoted without quotes.
// It goes past those of a mere heading, such as "Error:" or "Error from provider:".
func leadingClause(words string) string {
	for {
		clause, rest, found := strings.Cut(words, ": ")
		heading := !strings.Contains(strings.TrimSpace(clause), " ") || ContainsAny(clause, "provider", "upstream")
		if !found || !heading {
			return clause
		}
		words = rest
	}
}

// WaitInHeader reads how long a response asks its client to wait.
func WaitInHeader(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return wait
	}
	value := header.Get("Retry-After")
	if wait, err := time.ParseDuration(value + "s"); err == nil {
		return wait
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// In these patterns the groups are a duration, a number of seconds and a time.
var (
	waitMemberPattern = lazily(`"retrydelay":\s*"((?:[\d.]+(?:ms|h|m|s))+)"|"(?:retry_after|resets_in_seconds)":\s*([\d.]+)()`)
	waitWordsPattern  = lazily(`(?:try again|retry) (?:in|after) (?:((?:[\d.]+(?:ms|h|m|s))+)\b|([\d.]+) seconds?)` +
		`|regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) utc`)
)

func waitInBody(f *Fault) time.Duration {
	found := waitMemberPattern().FindStringSubmatch(f.body)
	if found == nil {
		found = waitWordsPattern().FindStringSubmatch(f.words)
	}
	if found == nil {
		return 0
	}
	if at, err := time.Parse("2006-01-02 at 15:04", found[3]); err == nil {
		return time.Until(at)
	}
	wait, _ := time.ParseDuration(cmp.Or(found[1], found[2]+"s")) // 0 if it is no number after all
	return wait
}
