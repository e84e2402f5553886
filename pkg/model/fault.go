package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fault is one failed try.
type fault struct {
	kind faultKind
	// status is 0 if the endpoint gave none.
	status  int
	message string
	// complaint is all that the endpoint said, in lower case.
	complaint string
	// wait is how long the endpoint asked to be left alone.
	wait time.Duration
}

type faultKind int

const (
	unavailable faultKind = iota
	throttled
	overQuota // for this minute or for good: providers use the same code for both
	stalled
	rejected
	overflowed
	badKey
	noCredit
	unknownModel
	noTools
	badAddress
)

// Error leaves out the endpoint's words, which may quote a key.
func (f *fault) Error() string {
	if f.status == 0 {
		return "no complete answer"
	}
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", f.status, http.StatusText(f.status)))
}

// transient reports whether time alone may cure the fault.
func (f *fault) transient() bool {
	return f.kind == unavailable || f.kind == throttled || f.kind == overQuota || (f.kind == noCredit && f.wait > 0)
}

func (f *fault) outageKind() OutageKind {
	switch f.kind {
	case throttled:
		return Throttled
	case overQuota, noCredit:
		return NoCredit
	case badKey:
		return BadKey
	case unknownModel:
		return UnknownModel
	case noTools:
		return NoTools
	case badAddress:
		return BadAddress
	default:
		return Down
	}
}

// classify reads an error response. For an error inside a successful response, status is 0.
func classify(status int, header http.Header, body []byte) *fault {
	message, code := readError(body)
	f := &fault{status: cmp.Or(status, code), message: message, complaint: strings.ToLower(string(body))}
	// Further on, some servers quote the request, which may say anything.
	const opening = 800
	f.kind = kindOf(f.status, f.complaint[:min(len(f.complaint), opening)])
	f.wait = max(0, cmp.Or(waitInHeader(header), waitInBody(f.complaint)))
	return f
}

func kindOf(status int, says string) faultKind {
	clientError := status < http.StatusInternalServerError
	switch {
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest, status == http.StatusMethodNotAllowed:
		return badAddress
	case status == http.StatusUnauthorized:
		return badKey
	case status == http.StatusPaymentRequired,
		containsAny(says, "credit balance", "insufficient balance", "insufficient credits", "arrearage", "billing_hard_limit",
			"billing_error", "api usage limits", "free allocated quota", "freetieronly"):
		return noCredit
	case strings.Contains(says, "insufficient_quota"):
		return quotaKind(says)
	case strings.Contains(says, "request too large for"):
		// One request is over the limit for a whole minute, so waiting cannot help.
		return overflowed
	case status == http.StatusTooManyRequests, containsAny(says, "rate_limit", "rate limit", "throttling", "resource_exhausted"):
		return throttled
	case strings.Contains(says, "context size has been exceeded"):
		// llama.cpp's parallel requests have filled the context that they share. Each would fit alone.
		return throttled
	case status == http.StatusRequestEntityTooLarge, overflowPattern().MatchString(says):
		return overflowed
	case containsAny(says, "does not support tools", "enable-auto-tool-choice", "requires --jinja", "support tool use"):
		return noTools
	case status == http.StatusForbidden && containsAny(says, "moderation", "flagged"),
		status == http.StatusNotFound && strings.Contains(says, "tool_choice"):
		return rejected
	case status == http.StatusNotFound, clientError && unknownModelPattern().MatchString(says):
		return unknownModel
	case status == http.StatusForbidden, status == http.StatusProxyAuthRequired,
		clientError && containsAny(says, "api key not valid", "api key expired", "invalid_api_key", "authentication_error", "permission_error"):
		return badKey
	case status == 0 && containsAny(says, "invalid_request", "data_inspection_failed", "content_filter"):
		return rejected
	case status == 0, status == http.StatusRequestTimeout, status == http.StatusConflict, !clientError:
		return unavailable
	default:
		return rejected
	}
}

// quotaKind tells the providers apart by the help pages that they link to.
func quotaKind(says string) faultKind {
	switch {
	case strings.Contains(says, "openai.com"):
		return noCredit
	case containsAny(says, "aliyun", "alibabacloud"):
		return throttled
	default:
		return overQuota
	}
}

var overflowPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`context[_ ]length[_ ]exceeded|exceed_context_size|context[_ ]window[_ ]?exceeded|` +
		`max(imum)? (context|model|prompt) (length|size|window)|context (length|size|window) (is|of) (only )?\d|` +
		`exceed[^.]{0,40}(context|model token limit|max_model_len)|range of input length|` +
		`(prompt|input) (is )?too long|input token count[^.]*exceeds|reduce the length of the messages|no user query found`)
})

var unknownModelPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`model_not_found|not_found_error|model not (exist|found)|not a valid model|(invalid|unknown) model|model \S+ (does not exist|not found)`)
})

// readError finds the message, and any HTTP status, in the shapes that providers use.
func readError(body []byte) (message string, status int) {
	var value any
	if json.Unmarshal(body, &value) != nil {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			return "a web page, not an API's answer", 0
		}
		return string(body), 0
	}
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	fields, _ := value.(map[string]any)
	if inner, ok := fields["error"].(map[string]any); ok {
		fields = inner
	}
	if code, err := strconv.Atoi(fmt.Sprint(fields["code"])); err == nil && code >= 400 && code < 600 {
		status = code
	}
	for _, name := range []string{"message", "error", "detail"} {
		if text, ok := fields[name].(string); ok && text != "" {
			// OpenRouter's own message only says that the provider behind it failed.
			metadata, _ := fields["metadata"].(map[string]any)
			raw, _ := metadata["raw"].(string)
			return text + " " + raw, status
		}
	}
	return string(body), status
}

func waitInHeader(header http.Header) time.Duration {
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

var waitPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:"retrydelay":\s*"|(?:try again|retry) (?:in|after) )((?:[\d.]+(?:ms|h|m|s))+)\b` +
		`|(?:(?:try again|retry) (?:in|after) ([\d.]+) seconds?|"(?:retry_after|resets_in_seconds)":\s*([\d.]+))` +
		`|regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) utc`)
})

func waitInBody(says string) time.Duration {
	found := waitPattern().FindStringSubmatch(says)
	if found == nil {
		return 0
	}
	if at, err := time.Parse("2006-01-02 at 15:04", found[4]); err == nil {
		return time.Until(at)
	}
	wait, _ := time.ParseDuration(cmp.Or(found[1], found[2]+found[3]+"s")) // 0 if it is no number after all
	return wait
}
