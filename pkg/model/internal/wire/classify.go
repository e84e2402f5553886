package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Classify reads an error response. For an error inside a successful response, status is 0.
//
// An error may quote the prompt or the model's output, which can say anything. So its code, type and
// status decide first, and then only those of its words that are the endpoint's own.
func Classify(status int, header http.Header, body []byte) *Fault {
	said := readError(body)
	f := &Fault{Status: cmp.Or(status, said.status), Message: said.message, body: strings.ToLower(string(body))}
	f.words = ownWords(strings.ToLower(cmp.Or(said.cause, said.message)))
	lead := leadingClause(f.words)
	f.Kind = cmp.Or(kindByLabel(said.labels, f), kindByStatus(f.Status, lead), kindByWords(f, lead), kindByClass(f.Status, said.labels))
	f.Wait = max(0, cmp.Or(WaitInHeader(header), waitInBody(f)))
	return f
}

// kindByLabel knows the codes and types that are more exact than a status.
func kindByLabel(labels []string, f *Fault) Kind {
	for _, label := range labels {
		switch label {
		case "tool_use_failed", "output_parse_failed":
			return Malformed
		case "context_length_exceeded", "exceed_context_size_error", "request_too_large":
			return Overflowed
		case "insufficient_quota":
			return quotaKind(f)
		case "billing_error", "billing_hard_limit_reached", "billing_not_active", "arrearage", "allocationquota.freetieronly",
			"exceeded_current_quota_error", "insufficient_user_quota", "insufficient_balance", "insufficient_credits":
			return NoCredit
		case "invalid_api_key", "authentication_error":
			return BadKey
		case "model_not_found", "deploymentnotfound":
			return UnknownModel
		case "data_inspection_failed", "datainspectionfailed", "content_filter", "content_policy_violation", "invalid_prompt":
			return Rejected
		}
	}
	return ""
}

// quotaKind tells the providers apart by the help pages that they link to.
func quotaKind(f *Fault) Kind {
	switch {
	case f.Mentions("openai.com"), saysNoCredit(f.words):
		return NoCredit
	case f.Mentions("aliyun", "alibabacloud"):
		return Throttled
	default:
		return OverQuota
	}
}

// kindByStatus knows the statuses that have one meaning, or nearly.
func kindByStatus(status int, lead string) Kind {
	switch status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return BadKey
	case http.StatusPaymentRequired:
		return NoCredit
	case http.StatusMethodNotAllowed:
		return BadAddress
	case http.StatusRequestEntityTooLarge:
		return Overflowed
	case http.StatusTooManyRequests:
		switch {
		case saysNoCredit(lead):
			return NoCredit
		case strings.Contains(lead, "request too large for"):
			// One request is over the limit for a whole minute, so waiting cannot help.
			return Overflowed
		}
		return Throttled
	}
	if status >= http.StatusMultipleChoices && status < http.StatusBadRequest {
		return BadAddress
	}
	return ""
}

func saysNoCredit(words string) bool {
	return ContainsAny(words, "credit balance", "insufficient balance", "insufficient credits", "api usage limits", "free allocated quota",
		"credits are depleted", "spending cap", "used all available credits", "monthly spending limit", "have any credits")
}

// kindByWords is for the statuses that providers use for many things.
func kindByWords(f *Fault, lead string) Kind {
	clientError := f.Status < http.StatusInternalServerError
	switch {
	case malformedPattern().MatchString(lead):
		return Malformed
	case clientError && saysNoCredit(lead):
		return NoCredit
	case ContainsAny(lead, "rate limit", "throttling"):
		return Throttled
	case strings.Contains(lead, "context size has been exceeded"):
		// llama.cpp's parallel requests have filled the context that they share. Each would fit alone.
		return Throttled
	case overflowPattern().MatchString(f.words):
		return Overflowed
	case ContainsAny(lead, "does not support tools", "enable-auto-tool-choice", "requires --jinja", "support tool use"):
		return NoTools
	case f.Status == http.StatusForbidden && f.Says("moderation", "flagged"), f.Status == http.StatusNotFound && f.Says("tool_choice"):
		return Rejected
	case clientError && unknownModelPattern().MatchString(lead):
		return UnknownModel
	case clientError && ContainsAny(lead, "api key not valid", "api key expired", "incorrect api key", "pass a valid api key"):
		return BadKey
	}
	return ""
}

// kindByClass is the last resort. An error inside a stream has only its type to stand for a status.
func kindByClass(status int, labels []string) Kind {
	labelled := func(parts ...string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return ContainsAny(label, parts...) })
	}
	switch {
	case labelled("rate_limit", "throttling", "resource_exhausted"):
		return Throttled
	case status == http.StatusNotFound, status == 0 && labelled("not_found_error"):
		return UnknownModel
	case status == http.StatusForbidden, status == 0 && labelled("permission_error"):
		return BadKey
	case status == 0 && labelled("invalid_request", "validationexception", "_policy"):
		return Rejected
	case status == 0, status == http.StatusRequestTimeout, status == http.StatusConflict, status >= http.StatusInternalServerError:
		return Unavailable
	default:
		return Rejected
	}
}

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// malformedPattern has the words of servers that parse a model's tool calls themselves: Ollama, llama.cpp and Groq.
var malformedPattern = lazily(`(error parsing|failed to parse) (the )?tool call|failed to parse input at pos|^xml syntax error|` +
	`model produced output that does not match|failed to call a function|tool call validation failed`)

var overflowPattern = lazily(`context[_ ]length[_ ]exceeded|exceed_context_size|context[_ ]?window[_ ]?exceeded|` +
	`max(imum)? (context|model|prompt) (length|size|window)|context (length|size|window) (is|of) (only )?\d|` +
	`exceed[^.]{0,40}(context|model token limit|max_model_len)|range of input length|request too large for|` +
	`(prompt|input) (is )?too long|input token count[^.]*exceeds|reduce the length of the messages|no user query found`)

var unknownModelPattern = lazily(`model not (exist|found)|not a valid model|(invalid|unknown) model|model identifier is invalid|` +
	`model \S+ (does not exist|not found)|supported api model names`)
