// Package docs_test keeps the manual's scripts running and its links valid.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

var (
	fence    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// GitHub drops these from a heading to make its anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(site.Repo("docs", "*.md"))
	if err != nil || len(found) == 0 {
		t.Fatalf("pages = %v, %v; want some", found, err)
	}
	return found
}

func blocks(t *testing.T, page string, languages ...string) (code []string) {
	t.Helper()
	for _, block := range fence.FindAllStringSubmatch(read(t, page), -1) {
		if slices.Contains(languages, block[1]) {
			code = append(code, block[2])
		}
	}
	return code
}

func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, title := range heading.FindAllStringSubmatch(fence.ReplaceAllString(read(t, page), ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range append(pages(t), site.Repo("README.md"), site.Repo("CHANGELOG.md")) {
		prose := codeSpan.ReplaceAllString(fence.ReplaceAllString(read(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, which is no heading", page, match[1])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, site.Repo("README.md"))
	for _, page := range pages(t) {
		if name := "docs/" + filepath.Base(page); !strings.Contains(readme, "("+name+")") {
			t.Errorf("README.md lacks a link to %s", name)
		}
	}
}

func TestScriptsRun(t *testing.T) {
	var withScripts []string
	for _, page := range append(pages(t), site.Repo("README.md")) {
		for _, script := range blocks(t, page, "js") {
			withScripts = append(withScripts, filepath.Base(page))
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				s := site.New(t)
				s.Write("script.js", script)
				s.Commit()
				s.Run("check", "script.js").Want(0)
				s.Run("run", "script.js", "--dry-run").Want(0, `would run`)
				if got := s.Run("run", "script.js", "--json").Want(0).Outcome(); got.Agents.Completed == 0 {
					t.Errorf("outcome = %+v, want an agent to have answered", got)
				}
			})
		}
	}
	if !slices.Contains(withScripts, "README.md") || !slices.Contains(withScripts, "scripts.md") {
		t.Errorf("found scripts in %v, want README.md and scripts.md among them", withScripts)
	}
}

func TestTheCommandLinePageHasEveryCommand(t *testing.T) {
	page := read(t, site.Repo("docs", "cli.md"))
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(site.New(t).Run("--help").Want(0).Stdout, -1)
	if len(commands) == 0 {
		t.Fatal("the help lists no command")
	}
	for _, command := range commands {
		if name := command[1]; name != "help" && !regexp.MustCompile("`"+name+"[` ]").MatchString(page) {
			t.Errorf("docs/cli.md lacks %s", name)
		}
	}
}

func TestAWrongCommandLineShowsTheUsage(t *testing.T) {
	site.New(t).Run("resume").Want(2, `Usage: skein resume <id>`)
}
