package wire

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Fault is one failed try.
type Fault struct {
	Kind Kind
	// Status is 0 if the endpoint gave none.
	Status  int
	Message string
	// Wait is how long the endpoint asked to be left alone.
	Wait time.Duration

	// body is all that the endpoint said, and words the part that is surely its own. Both are in lower case.
	body, words string
}

// Kind is what went wrong. Its text labels metrics and traces.
type Kind string

// The kinds of fault.
const (
	Unavailable  Kind = "unavailable"
	Throttled    Kind = "throttled"
	OverQuota    Kind = "over_quota" // for this minute or for good: providers use the same code for both
	Stalled      Kind = "stalled"
	Rejected     Kind = "rejected"
	Overflowed   Kind = "overflowed"
	Malformed    Kind = "malformed_call"
	BadKey       Kind = "bad_key"
	NoCredit     Kind = "no_credit"
	UnknownModel Kind = "unknown_model"
	NoTools      Kind = "no_tools"
	BadAddress   Kind = "bad_address"
)

// Error leaves out the endpoint's words, which may quote a key.
func (f *Fault) Error() string {
	if f.Status == 0 {
		return "no complete answer"
	}
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", f.Status, http.StatusText(f.Status)))
}

// Transient reports whether time alone may cure the fault.
func (f *Fault) Transient() bool {
	return f.Kind == Unavailable || f.Kind == Throttled || f.Kind == OverQuota || (f.Kind == NoCredit && f.Wait > 0)
}

// Body is all that the endpoint said, in lower case.
func (f *Fault) Body() string { return f.body }

// Mentions looks for lower-case phrases anywhere in the error. A match may lie in a quoted prompt,
// so it is a reason to try something, and never a reason to stop.
func (f *Fault) Mentions(phrases ...string) bool { return ContainsAny(f.body, phrases...) }

// Says looks for lower-case phrases in the endpoint's own words.
func (f *Fault) Says(phrases ...string) bool { return ContainsAny(f.words, phrases...) }

// AboutSchemas reports whether a tool's schema was rejected.
func (f *Fault) AboutSchemas() bool {
	return f.Mentions("flavored json schema", "invalid schema", "invalid_function_parameters", "input_schema", "function_declarations",
		"function.parameters", "json schema is invalid", "invalid json schema", "json schema conversion failed", "schema didn't specify")
}
