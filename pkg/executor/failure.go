package executor

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/secret"
)

// The protocol has a code for a missing sign-in, and none for a limit, so the programs' words have to tell.
const authRequired = -32000

var (
	limitWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(usage|rate|spend|weekly|daily|session|hour)[ _-]?limit|hit your limit|quota|credit balance|` +
			`out of (extra usage|credits)|too many requests|resource_exhausted|\b429\b`)
	})
	signInWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)unauthori[sz]ed|authenticat|api[ _-]?key|/login|\b(log|sign)(ged|ed)?[ -]?in\b|` +
			`token .{0,20}(expired|revoked)|\b401\b`)
	})
)

// outage gives nil unless the program answered that no call can succeed until someone acts, or time passes.
func (s *spec) outage(err error) *model.Outage {
	answer, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return nil
	}
	words := wordsOf(answer)
	cause := fmt.Sprintf("the executor %s stopped: %s", s.Name, words)
	switch {
	case answer.Code == http.StatusTooManyRequests, limitWords().MatchString(words):
		return &model.Outage{Kind: model.UsageLimit, Cause: cause}
	case answer.Code == authRequired, answer.Code == http.StatusUnauthorized, signInWords().MatchString(words):
		return &model.Outage{Kind: model.SignedOut, Cause: cause}
	}
	return nil
}

func wordsOf(answer *acp.RequestError) string {
	words := answer.Message
	if details := first(gjson.ParseBytes(answer.Data), "message", "details", "@this"); details != "" {
		words += ": " + details
	}
	words = strings.TrimPrefix(words, "Internal error: ")
	return plaintext.ClipBytes(plaintext.OneLine(secret.Redact(words)), tailBytes)
}

// describeFault completes "the executor NAME ..." with what went wrong, and adds the end of the program's output.
func (s *session) describeFault(err error) string {
	what := err.Error()
	if answer, ok := errors.AsType[*acp.RequestError](err); ok {
		what = "failed: " + wordsOf(answer)
	}
	text := fmt.Sprintf("the executor %s %s", s.Name, what)
	if output := s.process.output.take(); output != "" {
		text += "\nThe end of its output:\n" + output
	}
	return text
}
