// Package htmltext reduces a web page to the text that a model needs: its words, with headings,
// lists, links and code marked as in Markdown.
package htmltext

import (
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Convert gives the text of a page. It works on tokens, so any nesting takes linear time.
func Convert(page string, base *url.URL) string {
	w := writer{base: base}
	tokens := html.NewTokenizer(strings.NewReader(page))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		switch token := tokens.Token(); {
		case w.hiddenBy != 0:
			if kind == html.EndTagToken && token.DataAtom == w.hiddenBy {
				w.hiddenBy = 0
			}
		case kind == html.TextToken:
			w.text(token.Data)
		case kind == html.EndTagToken:
			w.close(token.DataAtom)
		case kind == html.StartTagToken, kind == html.SelfClosingTagToken && token.DataAtom != atom.Svg:
			w.open(token)
		}
	}
	return strings.TrimSpace(w.out.String())
}

type writer struct {
	out  strings.Builder
	base *url.URL
	// hiddenBy is the open element whose content is not for reading.
	hiddenBy     atom.Atom
	preformatted bool
	// What is owed before the next word. It waits so that empty elements leave no trace.
	newlines int
	space    bool
	marker   string
	// link is the address of the open link, and linked whether its text has begun.
	link   string
	linked bool
}

func (w *writer) text(text string) {
	if w.preformatted {
		w.word(text)
		return
	}
	w.space = w.space || strings.TrimLeftFunc(text, unicode.IsSpace) != text
	if words := strings.Fields(text); len(words) > 0 {
		w.word(strings.Join(words, " "))
		w.space = strings.TrimRightFunc(text, unicode.IsSpace) != text
	}
}

func (w *writer) word(text string) {
	if w.newlines > 0 {
		w.out.WriteString("\n\n"[:w.newlines])
	} else if w.space {
		w.out.WriteByte(' ')
	}
	w.out.WriteString(w.marker)
	if w.link != "" && !w.linked {
		w.out.WriteByte('[')
		w.linked = true
	}
	w.out.WriteString(text)
	w.newlines, w.space, w.marker = 0, false, ""
}

func (w *writer) open(token html.Token) {
	w.separate(token.DataAtom)
	switch token.DataAtom {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe:
		w.hiddenBy = token.DataAtom
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		w.marker = strings.Repeat("#", int(token.Data[1]-'0')) + " "
	case atom.Li:
		w.marker = "- "
	case atom.Td, atom.Th:
		w.space, w.marker = true, "| "
	case atom.Pre:
		w.word("```\n")
		w.preformatted = true
	case atom.Img:
		w.text(attribute(token, "alt"))
	case atom.A:
		w.close(atom.A)
		href := attribute(token, "href")
		if target, err := w.base.Parse(href); err == nil && href != "" && href[0] != '#' && strings.HasPrefix(target.Scheme, "http") && !w.preformatted {
			w.link = target.String()
		}
	}
}

func (w *writer) close(element atom.Atom) {
	switch {
	case element == atom.A:
		if w.linked {
			w.out.WriteString("](" + w.link + ")")
		}
		w.link, w.linked = "", false
	case element == atom.Pre && w.preformatted:
		if !strings.HasSuffix(w.out.String(), "\n") {
			w.out.WriteByte('\n')
		}
		w.out.WriteString("```")
		w.preformatted = false
	}
	w.separate(element)
}

func (w *writer) separate(element atom.Atom) {
	switch element {
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Pre, atom.Ul, atom.Ol, atom.Table, atom.Blockquote, atom.Title, atom.Hr:
		w.newlines = 2
	case atom.Br, atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Section, atom.Article, atom.Header, atom.Footer, atom.Nav, atom.Main, atom.Summary, atom.Option:
		w.newlines = max(w.newlines, 1)
	}
}

func attribute(token html.Token, name string) string {
	for _, a := range token.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}
