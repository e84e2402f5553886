package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/transcript"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

//go:embed page.html
var pageSource string

// page is parsed on first use, so that it costs other commands nothing.
var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": plaintext.Printable, "word": plaintext.EnumWord, "readable": readable, "tokens": model.TotalTokens,
		"place": findings.Place, "severity": findings.SeverityWord, "speaker": transcript.Speaker, "patchLines": patchLines,
	}).Parse(pageSource))
})

// HTML writes the report as one page that runs no script and loads nothing. Transcripts are written as they are read.
func (r *Report) HTML(w io.Writer) error {
	if err := page().ExecuteTemplate(w, "head", r); err != nil {
		return err
	}
	// closing ends the transcript that is open, once one is.
	closing := ""
	err := r.EachTranscript(func(part *runnerv1.ReadCallsResponse) error {
		messages := part.GetMoreMessages()
		if full := part.GetCall(); full != nil {
			if _, err := io.WriteString(w, closing); err != nil {
				return err
			}
			if err := page().ExecuteTemplate(w, "call", full); err != nil {
				return err
			}
			closing, messages = "</div></details>\n", full.GetMessages()
		}
		return page().ExecuteTemplate(w, "messages", messages)
	})
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, closing+"</main></body></html>\n")
	return err
}

// patchLine has the class "added", "deleted" or none.
type patchLine struct{ Class, Text string }

func patchLines(patch string) (lines []patchLine) {
	classes := map[byte]string{'+': "added", '-': "deleted"}
	if _, hunks, ok := strings.Cut(patch, "\n@@"); ok {
		patch = "@@" + hunks
	}
	for line := range strings.Lines(patch) {
		lines = append(lines, patchLine{classes[line[0]], plaintext.Printable(line)})
	}
	return lines
}
