package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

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

// searchCall is a search that has been allowed. It has a tree or, if base is one file, that file.
type searchCall struct {
	base             place
	tree             *search.Tree
	file             *os.File
	include, exclude []search.Glob
	// prefix leads from the working folder to base.
	prefix string
}

func prepareSearch(
	env *Env, tool, path, summary string, globs []string, run func(context.Context, *searchCall) (string, error),
) (*Call, error) {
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
			visible := env.Policy.SearchFilter(tool, base.root, base.real)
			s.tree = &search.Tree{Folder: file, Path: base.real, Project: base.real, Visible: visible}
			if fspath.Inside(base.root, base.real) {
				s.tree.Project = base.root
			}
		}
		text, err := run(ctx, s)
		return resultUnlessCancelled(ctx, text, err)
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
