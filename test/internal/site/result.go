package site

import (
	"encoding/json"
	"reflect"
	"regexp"
	"testing"
)

// Result is how a command ended. Its checks fail the test, and can be chained.
type Result struct {
	// Code is -1 if a signal ended the process.
	Code           int
	Stdout, Stderr string

	t    testing.TB
	args []string
}

// Outcome is what `run --json` prints.
type Outcome struct {
	RunID    string
	Status   string
	Result   json.RawMessage
	Error    string
	Agents   Counts
	Failures []struct{ Kind, Label, Error, AllowRule string }
	Tokens   int64
}

// Counts says how a run's agents ended.
type Counts struct{ Dispatched, Completed, Cached, Failed, Cancelled int }

func (r *Result) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%.200q: "+format+"\nexit code %d\nstdout:\n%.4000s\nstderr:\n%.4000s",
		append(append([]any{r.args}, args...), r.Code, r.Stdout, r.Stderr)...)
}

// Want checks the exit code, and that stdout or stderr matches each regular expression.
func (r *Result) Want(code int, patterns ...string) *Result {
	r.t.Helper()
	if r.Code != code {
		r.fail("want exit code %d", code)
	}
	for _, pattern := range patterns {
		if expression := regexp.MustCompile(pattern); !expression.MatchString(r.Stdout) && !expression.MatchString(r.Stderr) {
			r.fail("want output that matches %q", pattern)
		}
	}
	return r
}

// WantResult checks the script's result against JSON text.
func (r *Result) WantResult(wantJSON string) *Result {
	r.t.Helper()
	var got struct{ Result any }
	var want any
	r.Decode(&got)
	if err := json.Unmarshal([]byte(wantJSON), &want); err != nil {
		r.t.Fatalf("the wanted result is not JSON: %v", err)
	}
	if !reflect.DeepEqual(got.Result, want) {
		r.fail("want the result %.2000s", wantJSON)
	}
	return r
}

// Decode reads stdout as one JSON value.
func (r *Result) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.fail("stdout is not the JSON expected: %v", err)
	}
}

// Outcome reads stdout as what `run --json` prints, which `show --json` extends.
func (r *Result) Outcome() Outcome {
	r.t.Helper()
	var outcome Outcome
	r.Decode(&outcome)
	return outcome
}

// RunID finds the id that `run` and `resume` print.
func (r *Result) RunID() string {
	r.t.Helper()
	id := regexp.MustCompile(`wf_[0-9a-f]+`).FindString(r.Stderr + r.Stdout)
	if id == "" {
		r.fail("want a run id")
	}
	return id
}
