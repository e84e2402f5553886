package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools/internal/search"
)

type grepArgs struct {
	Pattern   string `json:"pattern"`
	Path      string `json:"path"`
	Glob      string `json:"glob"`
	Limit     int    `json:"limit"`
	FilesOnly bool   `json:"files_only"`
}

func grepTool() Tool {
	return Typed(rules.ToolGrep,
		"Find the lines that match a regular expression (RE2: no lookaround), as path:line:text. "+
			"Case is ignored unless the pattern has a capital letter. Skips binary files and what git ignores.",
		`{"type": "object", "properties": {
			"pattern": {"type": "string"},
			"path": {"type": "string", "description": "A file or folder (default: the working folder)"},
			"glob": {"type": "string", "description": "Only such files: *.go, src/**/*.{ts,tsx}, !*_test.go"},
			"limit": {"type": "integer", "description": "Most matches (default 200)"},
			"files_only": {"type": "boolean", "description": "List just the files that match"}
		}, "required": ["pattern"]}`,
		func(env *Env, args grepArgs) (*Call, error) {
			query, err := args.query()
			if err != nil {
				return nil, err
			}
			find := func(ctx context.Context, s *searchCall) (string, error) {
				lines, more, err := s.grep(ctx, query)
				var out strings.Builder
				for _, line := range lines {
					if out.Len() > MaxOutput-maxPathBytes {
						more = true
						break
					}
					if out.WriteString(s.show(line.File)); !args.FilesOnly {
						fmt.Fprintf(&out, ":%d:%s", line.Number, line.Text)
					}
					out.WriteByte('\n')
				}
				if more {
					out.WriteString("(There are more matches: narrow the search, or raise limit.)")
				}
				return cmp.Or(out.String(), "No matches."), err
			}
			return prepareSearch(env, rules.ToolGrep, args.Path, args.Pattern, splitGlobs(args.Glob), find)
		})
}

func (a grepArgs) query() (search.Query, error) {
	if a.Pattern == "" || len(a.Pattern) > maxPatternBytes {
		return search.Query{}, fmt.Errorf("pattern must have 1 to %d bytes", maxPatternBytes)
	}
	expression := a.Pattern
	if !hasCapital(expression) {
		expression = "(?i)" + expression
	}
	pattern, err := search.Compile(expression)
	if err != nil {
		return search.Query{}, fmt.Errorf("%w; to find ( [ { . * + ? or | itself, put a backslash before it", err)
	}
	query := search.Query{Pattern: pattern, Limit: min(cmp.Or(max(a.Limit, 0), defaultMatches), maxMatches), PerFile: maxMatches + 1}
	if a.FilesOnly {
		query.PerFile = 1
	}
	return query, nil
}

// hasCapital does not count the letter of an escape, such as \S.
func hasCapital(pattern string) bool {
	escaped := false
	return strings.ContainsFunc(pattern, func(r rune) bool {
		capital := !escaped && strings.ToLower(string(r)) != string(r)
		escaped = !escaped && r == '\\'
		return capital
	})
}

// splitGlobs separates a list such as "*.js, *.ts", but not the inside of braces.
func splitGlobs(list string) (globs []string) {
	depth, start := 0, 0
	for i, r := range list + "," {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && depth == 0 || i == len(list):
			if glob := strings.TrimSpace(list[start:i]); glob != "" {
				globs = append(globs, glob)
			}
			start = i + 1
		}
	}
	return globs
}

func (s *searchCall) grep(ctx context.Context, query search.Query) ([]search.Line, bool, error) {
	if s.tree == nil {
		return search.GrepFile(ctx, s.file, "", query)
	}
	// Models write the glob from the folder searched, or from the working folder.
	files, err := s.tree.Files(ctx, func(name string) bool {
		fromRoot := s.show(name)
		return (len(s.include) == 0 || matchesAny(s.include, name) || matchesAny(s.include, fromRoot)) &&
			!matchesAny(s.exclude, name) && !matchesAny(s.exclude, fromRoot)
	})
	if err != nil {
		return nil, false, err
	}
	return s.tree.Grep(ctx, files, query)
}
