package wire

import (
	"encoding/json"
	"strings"
)

// Draft is a turn as it arrives, in terms that every protocol shares.
type Draft struct {
	// Progress is called when the model is seen to work. A keep-alive by itself is no such sign.
	Progress func(Progress)

	Text, Reasoning strings.Builder
	Calls           []*DraftCall
	Ending          Ending
	// Kept is stored with the turn as JSON, and read again by the function Kept.
	Kept any

	// Started is set once the provider has begun to bill.
	Started bool
	Usage   Tokens
	// Cost is what the provider says it charged, if it does.
	Cost *float64
	// Searches counts the provider's web searches, and Sources are the pages that they found.
	Searches int
	Sources  []Source

	// Size is the bytes of output so far, and held the bytes kept besides.
	Size, held int
}

// Progress is a sign of work.
type Progress struct {
	Doing, Text, Reasoning string
	// Silent says that the model may now work for long without any event, not even a keep-alive.
	Silent bool
}

// What a model may be doing.
const (
	Thinking    = "thinking"
	Writing     = "writing"
	WritingCall = "writing a tool call"
	Searching   = "searching the web"
)

// DraftCall is a tool call as it arrives.
type DraftCall struct {
	ID, Name  string
	Arguments strings.Builder
	// Extra must go back with the call.
	Extra json.RawMessage
}

// Source is a web page.
type Source struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Ending is how a turn ended. A later value is the worse news.
type Ending int

// The endings.
const (
	Unfinished Ending = iota
	Complete
	CutOff
	Declined
)

// Tokens are as the endpoint reported them. Input includes Cached and CacheWrite.
type Tokens struct{ Input, Cached, CacheWrite, Output int64 }

// AddText extends the answer.
func (d *Draft) AddText(delta string) { d.add(&d.Text, delta, Progress{Doing: Writing, Text: delta}) }

// AddReasoning extends the thoughts.
func (d *Draft) AddReasoning(delta string) {
	d.add(&d.Reasoning, delta, Progress{Doing: Thinking, Reasoning: delta})
}

// AddArguments extends a call.
func (d *Draft) AddArguments(call *DraftCall, delta string) {
	d.add(&call.Arguments, delta, Progress{Doing: WritingCall})
}

// AddCall begins a call.
func (d *Draft) AddCall() *DraftCall {
	const wrapping = 16
	call := &DraftCall{}
	d.Calls, d.Size = append(d.Calls, call), d.Size+wrapping
	d.Hold(0)
	d.Working(WritingCall)
	return call
}

// Working reports progress that has no text.
func (d *Draft) Working(doing string) {
	d.Started = true
	d.Progress(Progress{Doing: doing})
}

// Hold counts something that is kept, and is not output, toward the cap on a reply.
// A small thing takes more memory than its bytes.
func (d *Draft) Hold(bytes int) {
	const overhead = 256
	d.held += bytes + overhead
}

func (d *Draft) add(to *strings.Builder, delta string, progress Progress) {
	if delta != "" {
		to.WriteString(delta)
		d.Size, d.Started = d.Size+len(delta), true
		d.Progress(progress)
	}
}
