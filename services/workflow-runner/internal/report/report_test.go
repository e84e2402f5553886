package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	rawhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// render gives the text and the tags of Markdown, as a renderer of GitHub's dialect that lets all HTML through sees them.
func render(markdown string) (text string, tags map[string]int) {
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(rawhtml.WithUnsafe()))
	_ = renderer.Convert([]byte(markdown), &page) // a buffer takes all
	tags = map[string]int{}
	for tokens := html.NewTokenizer(&page); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			text += token.Data
		case html.StartTagToken, html.SelfClosingTagToken:
			if tags[token.Data]++; token.Data == "br" {
				text += "\n"
			}
		}
	}
	return text, tags
}

func TestAnyTextStaysTextInMarkdown(t *testing.T) {
	pieces := append(strings.Split("\\`*_[]()|~$<>&#+-=:/.!@\n ", ""),
		"a", "1", "é", "@octocat", "![x](http://example.com/x.png)", "<img src=x>", "www.example.com", "https://example.com",
		"a@example.com", "&#64;", "#12", "```", "<!--", "[^1]", "    ", "---")
	reference := regexp.MustCompile(`@\w|#\d|://|www\.`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.TrimSpace(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "pieces"), ""))
		for _, frame := range []string{"%s", "| h |\n|---|\n| %s |"} {
			got, tags := render(fmt.Sprintf(frame, markdownText(text)))
			for _, own := range []string{"p", "br", "table", "thead", "tbody", "tr", "th", "td"} {
				delete(tags, own)
			}
			shown := strings.TrimSpace(strings.ReplaceAll(got, "\u200b", ""))
			if frame != "%s" {
				shown = strings.TrimSpace(strings.TrimPrefix(shown, "h"))
			}
			if len(tags) > 0 || shown != text || reference.MatchString(got) {
				t.Fatalf("%q in %q renders as %q, with the tags %v", text, frame, got, tags)
			}
		}
	})
}

// large is a run with this many findings, each from a call that waited for up to 100 others.
func large(count int) *Report {
	detail := strings.Repeat("<word> ", 50)
	entry := plaintext.JSON(map[string]any{"file": "a.go", "line": 1, "severity": "low", "title": "T", "detail": detail})
	r := &Report{
		Run:        &runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_COMPLETED, Workspace: "/p"},
		ResultJSON: `{"findings":[` + strings.Repeat(entry+",", count-1) + entry + `]}`, Repository: "/p",
		EachTranscript: func(func(*runnerv1.ReadCallsResponse) error) error { return nil },
	}
	r.List = findings.Read(r.Run, r.ResultJSON, "")
	var first []uint32
	for id := range uint32(count) {
		call := &runnerv1.Call{Id: id, Label: "audit"}
		if r.Calls = append(r.Calls, call); id < 100 {
			first = append(first, id)
		} else {
			call.DependsOn = first
		}
	}
	return r
}

func TestALargeReportSaysWhatItLeavesOut(t *testing.T) {
	r := large(2000)
	var page strings.Builder
	if err := r.Markdown(&page); err != nil {
		t.Fatal(err)
	}
	rest := fmt.Sprintf("And %d more rows", 2000-strings.Count(page.String(), "| low |"))
	if page.Len() > 1<<20 || !strings.Contains(page.String(), rest) || !strings.Contains(page.String(), "### Spend") {
		t.Errorf("the report has %d bytes, want under a megabyte with %q and the spend", page.Len(), rest)
	}
	if graph := r.Graph(); len(graph.Nodes) != 2000 || len(graph.Edges)+graph.HiddenEdges != 1900*100 || graph.Nodes[100].X != columnStep {
		t.Errorf("%d nodes, %d lines and %d hidden ones", len(graph.Nodes), len(graph.Edges), graph.HiddenEdges)
	}
}

func BenchmarkFormats(b *testing.B) {
	for _, count := range []int{1_000, 10_000} {
		r := large(count)
		for name, write := range map[string]func(io.Writer) error{"markdown": r.Markdown, "html": r.HTML, "sarif": r.SARIF} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					if err := write(io.Discard); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
