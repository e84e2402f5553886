package tools_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestGlobAndGrep(t *testing.T) {
	b := newBench(t, map[string]string{
		".gitignore": "\ufeffbuild/\r\n*.log\r\n", "src/.gitignore": "!keep.log\n", ".git/config": "needle",
		"a.go": "package a\r\n// Needle\r\n", "src/b.go": "x\n\nneedle", "src/deep/c.ts": "needle\nneedle\n", "src/keep.log": "needle",
		"src/x.log":    "needle",
		"build/out.go": "needle", ".env": "needle", "vault/key": "needle", "blob": "needle\x00",
		"wide": "\xff\xfen\x00e\x00e\x00d\x00l\x00e\x00", "../outside.go": "needle",
	})
	b.permit(&configv1.Permissions{Deny: []string{"Read(vault)"}})
	b.must(os.Symlink("../outside.go", b.path("out.go")))
	b.must(os.Symlink("a.go", b.path("in.go")))
	b.must(os.Symlink("..", b.path("up")))

	b.want("glob", args{"pattern": "*.go"}, "a.go\nin.go\nsrc/b.go\n")
	b.want("glob", args{"pattern": "src/*.{go,ts,log}"}, "src/b.go\nsrc/keep.log\n")
	b.want("glob", args{"pattern": b.path("src/**/*.ts")}, "src/deep/c.ts\n")
	b.want("glob", args{"pattern": "**/*", "path": "build"}, "build/out.go\n")
	b.want("glob", args{"pattern": "**/key"}, "No files match.")
	b.wantError("glob", args{"pattern": "[a"}, "not a valid file pattern")

	b.want("grep_search", args{"pattern": "needle", "files_only": true}, "a.go\nsrc/b.go\nsrc/deep/c.ts\nsrc/keep.log\nwide\n")
	b.want("grep_search", args{"pattern": "Needle$"}, "a.go:2:// Needle\n")
	b.want("grep_search", args{"pattern": "^needle", "glob": "*.go, *.log"}, "src/b.go:3:needle\nsrc/keep.log:1:needle\n")
	b.want("grep_search", args{"pattern": "needle", "path": "src", "glob": "src/**/*.ts", "limit": 1},
		"src/deep/c.ts:1:needle\n(There are more matches: narrow the search, or raise limit.)")
	b.want("grep_search", args{"pattern": "needle", "path": "src/x.log"}, "src/x.log:1:needle\n")
	b.wantError("grep_search", args{"pattern": "f("}, "backslash")

	// A pattern that leaves the project is judged by where it leads.
	call, err := b.prepare("glob", args{"pattern": "../*.go"})
	if b.must(err); call.Action.Paths[0] != filepath.Dir(b.Root) {
		t.Errorf("paths = %v", call.Action.Paths)
	}
}

func TestAnotherAgentsUnfinishedWriteIsNotFound(t *testing.T) {
	b := newBench(t, map[string]string{"src/a": "needle", "src/" + files.TempName(): "needle"})
	b.want("glob", args{"pattern": "src/*"}, "src/a\n")
	b.want("grep_search", args{"pattern": "needle"}, "src/a:1:needle\n")
	b.want("read_file", args{"file_path": "src"}, "src is a folder with 1 entries:\na")
}

func TestGrepInLargeFiles(t *testing.T) {
	b := newBench(t, map[string]string{"f": strings.Repeat("filler\n", 100_000) + strings.Repeat("x", 1<<20) + " needle\nneedle"})
	b.want("grep_search", args{"pattern": "needle"}, "f:100001:…"+strings.Repeat("x", 99)+" needle\nf:100002:needle\n")
}

func TestGlobIgnoresWhatGitIgnores(t *testing.T) {
	b := newBench(t, nil)
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", b.Root, "-c", "core.excludesFile="}, args...)...).Output()
		b.must(err)
		return string(out)
	}
	git("init", "-q")
	for _, name := range strings.Fields("x.o y a/x.o a/y a/b/x.o a/b/a/y b/y b/a/x.c {y}") {
		b.write(name, "")
	}
	name := rapid.SampledFrom(strings.Fields(`a b y * ** *.o x.[co] ? {y} [!a]`))
	line := rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"", "", "!", "/", "!/", "#"}).Draw(t, "start")
		return start + strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "names"), "/") +
			rapid.SampledFrom([]string{"", "", "/", " "}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, list := range []string{".gitignore", "a/.gitignore"} {
			b.write(list, strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, list), "\n"))
		}
		got := strings.Fields(strings.TrimPrefix(b.call("glob", args{"pattern": "*"}).Text, "No files match."))
		if want := strings.Fields(git("ls-files", "--others", "--exclude-standard")); !slices.Equal(got, want) {
			t.Fatalf("glob lists %v, git %v", got, want)
		}
	})
}

func TestSearchesHonourTheGlobalIgnoreFile(t *testing.T) {
	b := newBench(t, map[string]string{".git/HEAD": "", "a.go": "", "a.swp": "", "a.bak": "", "../config/git/ignore": "*.swp",
		"../mine": "*.bak"})
	t.Setenv("XDG_CONFIG_HOME", b.path("../config"))
	b.want("glob", args{"pattern": "*"}, "a.bak\na.go\n")
	b.write("../gitconfig", "[core]\nexcludesFile = "+b.path("../mine"))
	t.Setenv("GIT_CONFIG_GLOBAL", b.path("../gitconfig"))
	b.want("glob", args{"pattern": "*"}, "a.go\na.swp\n")
}

// The benchmarks search the Go source tree, beside ripgrep if it is installed.
func goSource(b *testing.B) *bench {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	tree := newBench(b, nil)
	tree.must(err)
	tree.Root = fspath.Real(strings.TrimSpace(string(root)) + "/src")
	tree.permit(&configv1.Permissions{})
	return tree
}

func compare(b *testing.B, name, tool string, a args, ripgrep ...string) {
	tree := goSource(b)
	tree.call(tool, a) // so that neither pays for reading the disk
	b.Run(name+"/skein", func(b *testing.B) {
		for b.Loop() {
			if result := tree.call(tool, a); result.IsError || strings.Contains(result.Text, "There are more") {
				b.Fatalf("the search must cover the whole tree: %.200s", result.Text)
			}
		}
	})
	b.Run(name+"/ripgrep", func(b *testing.B) {
		if _, err := exec.LookPath("rg"); err != nil {
			b.Skip("ripgrep is not installed")
		}
		for b.Loop() {
			_, err := exec.Command("rg", append(ripgrep, "--hidden", tree.Root)...).Output()
			tree.must(err)
		}
	})
}

func BenchmarkGrep(b *testing.B) {
	for i, pattern := range []string{
		`ErrUnexpectedEOF\b.*nil`, `deadline exceeded`, `func \(\w+ \*\w+\) Flush\(`, `XXX:|FIXME|HACK`, `\d{3}-\d{3}-\d{4}`,
		`^\s+[A-Z]{12,} [a-z]+$`,
	} {
		compare(b, fmt.Sprint(i), "grep_search", args{"pattern": pattern, "limit": 2000}, "-nS", pattern)
	}
}

func BenchmarkGlob(b *testing.B) {
	compare(b, "tests", "glob", args{"pattern": "**/*_test.go"}, "--files", "-g", "**/*_test.go")
}

func BenchmarkReadFile(b *testing.B) {
	tree := goSource(b)
	for b.Loop() {
		call, _ := named("read_file").Prepare(tree.Env, `{"file_path":"net/http/server.go","offset":0,"limit":100}`)
		tree.Policy.Decide(call.Action)
		_, _ = call.Run(b.Context())
	}
}
