package tools

import (
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
)

// MaxOutput bounds the text of one result, in bytes: about 12,000 tokens.
const MaxOutput = 48 << 10

// Limits on what a person is shown of an action.
const (
	maxSummary = 300
	maxDetail  = 64 << 10
)

// Success makes a result of text from anywhere: valid UTF-8, and within MaxOutput by losing its middle.
func Success(text string) Result {
	// The slack is for the notes that tools add to output which they have already bounded.
	if len(text) > MaxOutput+1024 {
		kept := Ends{Limit: MaxOutput}
		_, _ = kept.Write([]byte(text))
		text = kept.String()
	}
	return Result{Text: plaintext.Storable(text)}
}

// Failure is Success for a call that failed.
func Failure(format string, args ...any) Result {
	result := Success(fmt.Sprintf(format, args...))
	result.IsError = true
	return result
}

// resultOf turns a tool's own error into a result for the model.
func resultOf(text string, err error) (Result, error) {
	if err != nil {
		return Failure("%v", err), nil
	}
	return Success(text), nil
}

// Summary makes an action's one line out of any text.
func Summary(text string) string {
	return plaintext.Storable(plaintext.OneLine(plaintext.ClipBytes(text, maxSummary)))
}

// Detail bounds the longer text of an action, and says so when it cuts.
func Detail(text string) string {
	if len(text) > maxDetail {
		text = fmt.Sprintf("%s\n[%d more bytes are not shown]", plaintext.ClipBytes(text, maxDetail), len(text)-maxDetail)
	}
	return plaintext.Storable(text)
}

// Ends is a writer that keeps the start and the end of what it is given, Limit bytes in all. The
// end gets the larger share: that is where a build or a test run says what went wrong.
type Ends struct {
	Limit      int
	head, tail []byte
	total      int64
}

func (e *Ends) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	n := min(len(p), e.Limit/3-len(e.head))
	e.head = append(e.head, p[:n]...)
	room := e.Limit - e.Limit/3
	if e.tail = append(e.tail, p[max(n, len(p)-room):]...); len(e.tail) > 2*room {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-room:]...)
	}
	return len(p), nil
}

// Cut reports whether anything was left out.
func (e *Ends) Cut() bool { return e.total > int64(e.Limit) }

// String is valid UTF-8. It keeps NUL, which separates the names that `git ls-files -z` gives a script.
func (e *Ends) String() string {
	gap, tail := "", e.tail
	if e.Cut() {
		gap, tail = fmt.Sprintf("\n[… %d bytes left out …]\n", e.total-int64(e.Limit)), tail[len(tail)-(e.Limit-len(e.head)):]
	}
	return plaintext.Valid(string(e.head) + gap + string(tail))
}
