package tools

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools/internal/search"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func globTool() Tool {
	return Typed(rules.ToolGlob,
		"List the files whose paths match a pattern, such as src/**/*.{ts,tsx}. "+
			"A pattern with no slash matches names at any depth. Skips what git ignores.",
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
			list := func(ctx context.Context, s *searchCall) (string, error) {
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
			}
			return prepareSearch(env, rules.ToolGlob, base, args.Pattern, []string{pattern}, list)
		})
}
