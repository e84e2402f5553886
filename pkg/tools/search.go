package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools/internal/search"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	maxListedFiles  = 1000
	defaultMatches  = 200
	maxMatches      = 2000
	maxPatternBytes = 4096
	// Each pair of braces multiplies the work of matching.
	maxBraces = 6
)

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func globTool() Tool {
	return Typed(rules.ToolGlob,
		"List the files whose paths match a pattern, such as src/**/*.{ts,tsx}. A pattern with no slash matches names at any depth. Skips what git ignores.",
		`{"type": "object", "properties": {
			"pattern": {"type": "string"},
			"path": {"type": "string", "description": "The folder to search (default: the working folder)"}
		}, "required": ["pattern"]}`,
		func(env *Env, args globArgs) (*Call, error) {
			// The folders that a pattern starts with are where the search really is, and all that needs walking.
			base, pattern := doublestar.SplitPattern(args.Pattern)
			if strings.Contains(args.Pattern, "/") {
				pattern = "/" + cmp.Or(pattern, "**")
			}
			if !filepath.IsAbs(base) {
				base = filepath.Join(args.Path, base)
			}
			return prepareSearch(env, rules.ToolGlob, base, args.Pattern, []string{pattern}, func(ctx context.Context, s *searchCall) (string, error) {
				if s.tree == nil {
					return "", fmt.Errorf("%s is not a folder", s.base)
				}
				files, err := s.tree.Files(ctx, s.wanted)
				// A link is listed only if reading it would not ask.
				files = slices.DeleteFunc(files, func(f search.File) bool {
					if !f.IsLink {
						return false
					}
					link, _ := env.locate(filepath.Join(s.base.real, f.Name))
					return env.Policy.Decide(link.action(rules.ToolGlob, agentv1.ActionKind_ACTION_KIND_READ)).Verdict != rules.Allow
				})
				var out strings.Builder
				for i, file := range files {
					if i == maxListedFiles || out.Len() > MaxOutput-maxPathBytes {
						fmt.Fprintf(&out, "(These are the first %d of %d files: narrow the pattern or the path.)", i, len(files))
						break
					}
					out.WriteString(s.show(file.Name) + "\n")
				}
				return cmp.Or(out.String(), "No files match."), err
			})
		})
}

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
			return prepareSearch(env, rules.ToolGrep, args.Path, args.Pattern, splitGlobs(args.Glob), func(ctx context.Context, s *searchCall) (string, error) {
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
			})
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

// searchCall is a search that has been allowed. It has a tree or, if base is one file, that file.
type searchCall struct {
	base             place
	tree             *search.Tree
	file             *os.File
	include, exclude []search.Glob
	// prefix leads from the working folder to base.
	prefix string
}

func prepareSearch(env *Env, tool, path, summary string, globs []string, run func(context.Context, *searchCall) (string, error)) (*Call, error) {
	base, err := env.locate(path)
	if err != nil {
		return nil, err
	}
	s := &searchCall{base: base}
	if base.String() != "." {
		s.prefix = strings.TrimSuffix(base.String(), "/") + "/"
		summary += " in " + base.String()
	}
	for _, text := range globs {
		pattern, negated := strings.CutPrefix(text, "!")
		if strings.HasPrefix(pattern, "./") {
			pattern = pattern[1:]
		}
		glob, ok := search.ParseGlob(pattern)
		switch {
		case !ok || len(pattern) > maxPatternBytes || strings.Count(pattern, "{") > maxBraces:
			return nil, fmt.Errorf("%q is not a valid file pattern", plaintext.ClipBytes(text, 100))
		case negated:
			s.exclude = append(s.exclude, glob)
		default:
			s.include = append(s.include, glob)
		}
	}
	action := base.action(tool, agentv1.ActionKind_ACTION_KIND_READ)
	action.Summary = Summary(summary)
	return &Call{Action: action, Concurrent: true, Run: func(ctx context.Context) (Result, error) {
		file, info, err := base.open()
		if errors.Is(err, os.ErrNotExist) && tool == rules.ToolGlob {
			return Success(fmt.Sprintf("No files match: there is no folder %s.", base)), nil
		} else if err != nil {
			return resultOf("", err)
		}
		defer file.Close()
		if s.file = file; info.IsDir() {
			s.tree = &search.Tree{Folder: file, Path: base.real, Project: base.real, Visible: env.Policy.SearchFilter(tool, base.root, base.real)}
			if fspath.Inside(base.root, base.real) {
				s.tree.Project = base.root
			}
		}
		text, err := run(ctx, s)
		return settle(ctx, text, err)
	}}, nil
}

func (s *searchCall) wanted(name string) bool {
	return (len(s.include) == 0 || matchesAny(s.include, name)) && !matchesAny(s.exclude, name)
}

func matchesAny(globs []search.Glob, name string) bool {
	for i := range globs {
		if globs[i].Matches(name) {
			return true
		}
	}
	return false
}

// show gives the path by which the other tools know a file of the search.
func (s *searchCall) show(name string) string {
	if s.tree == nil {
		return s.base.String()
	}
	return s.prefix + name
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
