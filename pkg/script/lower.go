package script

import (
	"sort"
	"unicode/utf16"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/go-sourcemap/sourcemap"
)

// lowered is a script rewritten without the syntax that goja lacks or gets wrong.
type lowered struct {
	text        string
	lines       []int
	source      string
	sourceLines []int
	mapping     *sourcemap.Consumer
}

func lower(source string) (*lowered, *fault) {
	result := api.Transform(source, api.TransformOptions{
		Supported:      map[string]bool{"async-generator": false, "for-await": false, "optional-chain": false},
		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		LogLevel:       api.LogLevelSilent,
	})
	l := &lowered{text: string(result.Code), source: source, sourceLines: lineStarts(source)}
	if len(result.Errors) > 0 {
		f := &fault{message: "SyntaxError: " + result.Errors[0].Text}
		if at := result.Errors[0].Location; at != nil {
			f.offset = l.sourceLines[at.Line-1] + at.Column
		}
		return nil, f
	}
	l.lines = lineStarts(l.text)
	var err error
	if l.mapping, err = sourcemap.Parse("", result.Map); err != nil {
		return nil, &fault{message: "read the source map of the rewritten script: " + err.Error()}
	}
	return l, nil
}

// origin maps a byte offset in the lowered text to one in the source, or to 0
// for esbuild's helpers. Source maps count columns in UTF-16 units.
func (l *lowered) origin(offset int) int {
	offset = max(0, min(offset, len(l.text)))
	line := sort.SearchInts(l.lines, offset+1)
	column := len(utf16.Encode([]rune(l.text[l.lines[line-1]:offset])))
	_, _, line, column, ok := l.mapping.Source(line, column)
	if !ok || line < 1 || line > len(l.sourceLines) {
		return 0
	}
	start := l.sourceLines[line-1]
	for i, r := range l.source[start:] {
		if column <= 0 {
			return start + i
		}
		column -= utf16.RuneLen(r)
	}
	return len(l.source)
}
