package script

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func source(text string) *scriptv1.Source { return &scriptv1.Source{File: "w.js", Text: text} }

func TestMetaIsReadHoweverItWasSaved(t *testing.T) {
	const plain = "export const meta = {\n  name: 'n',\n  description: `one\ntwo }`,\n  whenToUse: 'w',\n  phases: [{ title: 'A', detail: 'a' }, { title: 'B' }],\n}\nreturn 1\n"
	want := &scriptv1.Meta{Name: "n", Description: "one\ntwo }", WhenToUse: "w", Phases: []*scriptv1.PhaseMeta{{Title: "A", Detail: "a"}, {Title: "B"}}}
	for name, text := range map[string]string{
		"plain":           plain,
		"on Windows":      "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"with CR alone":   strings.ReplaceAll(plain, "\n", "\r"),
		"under a shebang": "#!/usr/bin/env skein\n" + plain,
		"under comments":  "// it's {\n/* export const meta = 1 */\u00a0\n" + plain,
		"comments inside": strings.NewReplacer("const ", "const/**/", "'n',", "'n', // it's }").Replace(plain),
		"joined strings":  strings.Replace(plain, "`one\ntwo }`", `'on' + ("e\n" + `+"`two`) + ' \\x7d'", 1),
		"other fields":    strings.NewReplacer("name:", `v: [-1, true, null, { a: 1 }], "name":`, "'B'", "'B', model: 'm', detail: undefined").Replace(plain),
		"a bare title":    strings.Replace(plain, "{ title: 'B' }", "'B'", 1),
	} {
		t.Run(name, func(t *testing.T) {
			meta, err := ReadMeta(source(text))
			if err != nil || !proto.Equal(meta, want) {
				t.Errorf("ReadMeta = %v, %v", meta, err)
			}
			if report := Inspect(source(text)); len(report.Errors) > 0 || !proto.Equal(report.Meta, want) {
				t.Errorf("Inspect = %v", report)
			}
		})
	}
}

func TestMetaIsOptional(t *testing.T) {
	for _, text := range []string{"", "return 1", "// export const meta = {}", "const meta = { name: f() }", "export const metadata = 1", "/* open"} {
		if meta, err := ReadMeta(source(text)); meta != nil || err != nil {
			t.Errorf("ReadMeta(%q) = %v, %v; want nothing", text, meta, err)
		}
	}
}

func TestFaultsAreNamedAndPlaced(t *testing.T) {
	const meta = "export const meta = "
	for text, want := range map[string]string{
		meta + "make()": "1:21: meta must be an object literal",
		meta + "{ name: 'a' + f(), description: 'd' }":         "1:29: meta must be a plain literal",
		meta + "{ name: `${x}` }":                              "1:29: meta must be a plain literal",
		meta + "{ name, description: 'd' }":                    "1:23: meta must be a plain literal",
		meta + "{ ...base }":                                   "1:26: meta must be a plain literal",
		meta + "{ get name() { return 'n' } }":                 "1:27: meta must be a plain literal",
		meta + "{ run: () => 1 }":                              "1:31: meta must be a plain literal",
		meta + "{ name: 'n'":                                   "1:21: meta has no closing }",
		meta + "{ name: 'n }\n":                                "1:29: a string in meta has no closing quote",
		meta + "{ name: 'n'\n description: 'd' }":              "2:2: in meta: Unexpected identifier",
		meta + "{ name: 'n' }":                                 "1:21: meta needs a description",
		meta + "{ name: 1, description: 'd' }":                 "1:29: meta.name must be a string",
		meta + "{ name: 'n', description: 'd', phases: [{}] }": "1:61: meta.phases[0] needs a title",
		meta + "{ name: 'é🐢', description: 'd' }; const = 1":   "1:61: SyntaxError",

		"log(1)\n" + meta + "{}":              "2:1: a script can only export",
		"export default async () => {}":       "1:1: a script can only export",
		"import fs from 'fs'":                 "1:1: a script cannot import",
		"async function* g() {}\nimport('x')": "2:1: a script cannot import",
		"if (a) {\n  log(1)\n":                "2:9: SyntaxError: Unexpected end of the script",
		"log(`open\n":                         "SyntaxError",
		"}); (function () {":                  "1:1: SyntaxError: Unexpected token }",
		"log(1)\n}).call(function () {":       "2:1: SyntaxError: Unexpected token }",
		"let a\nlet a":                        "2:5: SyntaxError",
		"async function* g() {}\nlet é, é":    "2:8: SyntaxError",
		"with ({}) {}":                        "1:1: SyntaxError",
		"const n: number = 1":                 "SyntaxError",
		"\n/a/v":                              "2:1: SyntaxError: the regular expression flags d and v",
		"if (false) /(/":                      "1:12: SyntaxError: Invalid regular expression",
		"r\x00e\x00":                          "not UTF-8",
		strings.Repeat(" ", MaxSize+1):        "the limit is 4 MiB",

		"\n  Date.now()":                       "2:3: Date.now() reads the clock",
		"`${Date['now']?.()}`":                 "1:4: Date.now() reads the clock",
		"class A { at = new Date }":            "1:16: new Date() reads the clock",
		"const { a = Date() } = {}":            "1:13: Date() reads the clock",
		"for (let i = Math.random(); ;) ;":     "1:14: Math.random()",
		"(function (Date) {}); Date.now()":     "1:23: Date.now()",
		"{ let Math } Math.random()":           "1:14: Math.random()",
		"const { Date: d } = args; Date.now()": "1:27: Date.now()",
	} {
		report := inspect(source(text))
		if len(report.Errors) == 0 || !strings.Contains(Describe(report.Errors[0]), want) {
			t.Errorf("%.80q\ngot  %v\nwant %s", text, report.Errors, want)
		}
	}
}

func TestSoundScriptsPass(t *testing.T) {
	for _, text := range []string{
		"// Date.now()\nagent('Date.now() and Math.random()'); /Date()/; args.Date.now()",
		"new Date(args.day); Date.parse('x'); Math.max(1)",
		"const Date = { now() {} }; Date.now()",
		"const f = () => Math.random(); var Math",
		"if (args) { var Date } Date()",
		"const { a: [Date = 1], ...Math } = args; Date.now(); Math.random()",
		"((...Date) => Date.now())(); try {} catch (Math) { Math.random() } for (const Date of []) Date()",
		"new Date(); class Date {}; function Math() {} Math.random()",
		"return 1 // the last line",
		"//# sourceMappingURL=absent.map",
	} {
		if report := inspect(source(text)); len(report.Errors) > 0 {
			t.Errorf("%q: %v", text, report.Errors)
		}
	}
}

func TestOnlyScriptsThatNeedItAreLowered(t *testing.T) {
	for text, want := range map[string]bool{
		"args?.f(1); f(...args); args?.f([...args]); for await (const x of []);": false,
		"args?.f(...args).g":  true,
		"({ async *m() {} })": true,
	} {
		if program, problems := Compile(source(text)); len(problems) > 0 || (program.lowered != nil) != want {
			t.Errorf("%q: lowered = %v, problems = %v", text, program.lowered != nil, problems)
		}
	}
}

func TestInspectListsCallSites(t *testing.T) {
	report := Inspect(source("export const meta = { name: 'n', description: 'd' }\n" +
		"'é'; agent('a', { label: 'l', phase: `p`, agentType: 't', 'model': 'm' + '1' }); agent(x)\n" +
		"const f = (agent) => agent('shadowed')\nvar v = () => agent('b', { label: `x${1}`, ...rest })"))
	want := []Site{{2, 6, "l", "p", "t", "m1", ""}, {Line: 2, Column: 82}, {Line: 4, Column: 15}}
	if !slices.Equal(report.Sites, want) {
		t.Errorf("sites = %v; want %v", report.Sites, want)
	}
}

func TestNoInputHangsOrCrashesTheCaller(t *testing.T) {
	for name, text := range map[string]string{
		"nested brackets": strings.Repeat("[", 100_000),
		"a long chain":    "a" + strings.Repeat(".a", 2_000_000),
		"nested arrows":   strings.Repeat("(a=", 60) + "1" + strings.Repeat(")=>1", 60),
		"a vast constant": "10n ** 10000000000n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := ReadMeta(source("export const meta = { name: " + text + " }")); err == nil {
				t.Error("ReadMeta found no fault")
			}
			if report := inspectWithin(300*time.Millisecond, source("return "+text)); len(report.Errors) == 0 {
				t.Error("Inspect found no fault")
			}
		})
	}
}

func TestPublishedScriptsAreFitToRun(t *testing.T) {
	_, example, _ := strings.Cut(Reference, "```js\n")
	example, _, _ = strings.Cut(example, "```")
	scripts := map[string]string{"the reference": example}
	files, _ := filepath.Glob("../../examples/*.js")
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		scripts[file] = string(text)
	}
	for name, text := range scripts {
		if report := inspect(source(text)); len(report.Errors) > 0 || report.Meta == nil || len(report.Sites) == 0 {
			t.Errorf("%s: %v", name, report)
		}
	}
}

func FuzzReadMeta(f *testing.F) {
	f.Add("export const meta = { name: 'a' + `b`, description: \"}\\\"\", /* } */ phases: [{ title: 't' }, , 'u'], n: -1 };")
	f.Add("\uFEFF#!x\r\n// c\nexport const meta = {\n name: ('n'), // }\n description: 'd' }")
	f.Fuzz(func(t *testing.T, text string) {
		meta, err := ReadMeta(source(text))
		if err != nil || meta == nil {
			return
		}
		if _, err := proto.Marshal(meta); err != nil {
			t.Fatal(err)
		}
		d, _ := newDocument(source(text))
		h, _ := findHeader(d)
		again, err := ReadMeta(source("export const meta = " + d.text[h.literal:h.end]))
		if err != nil || !proto.Equal(again, meta) {
			t.Fatalf("the literal alone gives %v, %v; want %v", again, err, meta)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	text, err := os.ReadFile("../../examples/review.js")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, problems := Compile(source(string(text))); len(problems) > 0 {
			b.Fatal(problems)
		}
	}
}
