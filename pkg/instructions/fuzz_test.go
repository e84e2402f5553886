package instructions

import (
	"slices"
	"strings"
	"testing"
)

// Line endings do not change what a file imports, and nothing is imported from a block of code.
func FuzzImports(f *testing.F) {
	f.Add("See @docs/a.md#top and **@b\\ c.md**, not `@d`.\n<!-- @e\n-->@f\n~~~\n@g\n~~~\n")
	f.Add("<!-->\n```` `\n@")
	f.Fuzz(func(t *testing.T, markdown string) {
		_, imports := scan(markdown)
		if _, withCRLF := scan(strings.ReplaceAll(markdown, "\n", "\r\n")); !slices.Equal(imports, withCRLF) {
			t.Fatalf("imports = %q, but with CRLF %q", imports, withCRLF)
		}
		fence := strings.Repeat("`", strings.Count(markdown, "`")+3)
		if _, imports := scan(fence + "\n" + markdown + "\n" + fence); len(imports) > 0 {
			t.Fatalf("a block of code imports %q", imports)
		}
	})
}

// A rule's pattern never reaches outside its folder, and the same pattern after a ! takes it back.
func FuzzRulePattern(f *testing.F) {
	f.Add("src/**/*.{ts,tsx}", "src/a/b.ts")
	f.Add("../*", "a")
	f.Add("[a-", "[a-")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if strings.HasPrefix(pattern, "!") || strings.Contains(name, "..") {
			return
		}
		if rule := (File{Directory: "/project", Patterns: []string{pattern}}); rule.isAbout("/other/" + name) {
			t.Fatal("the rule is about a file outside its folder")
		}
		if rule := (File{Directory: "/project", Patterns: []string{pattern, "!" + pattern}}); rule.isAbout("/project/" + name) {
			t.Fatal("the pattern was not taken back")
		}
	})
}
