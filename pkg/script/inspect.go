package script

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dop251/goja/ast"

	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	inspectRole = "skein-inspect"
	// The largest script compiles in about a second.
	inspectCPU = 3 * time.Second
)

// Report is what can be told about a script without running it.
type Report struct {
	// Meta is nil if the script has none.
	Meta *scriptv1.Meta
	// Errors is empty if the script is fit to run.
	Errors []*scriptv1.Problem
	// UnknownOptions fail the calls that have them, if the script gets that far.
	UnknownOptions []*scriptv1.Problem
	Sites          []Site
}

// Site is a call of agent() in a script's text. An option that is not a literal is empty.
type Site struct {
	Line, Column                             int
	Label, Phase, AgentType, Model, Executor string
}

// Inspect compiles a script as a run would. It takes a few milliseconds,
// because it does so in a subprocess: a few hundred bytes of nested arrow
// functions, or one constant, can keep goja's compiler busy for years.
func Inspect(source *scriptv1.Source) Report { return inspectWithin(inspectCPU, source) }

func inspectWithin(cpu time.Duration, source *scriptv1.Source) Report {
	d, problem := newDocument(source)
	if problem != nil {
		return Report{Errors: []*scriptv1.Problem{problem}}
	}
	failed := func(cause string) Report {
		meta, _, _ := readMeta(d)
		return Report{Meta: meta, Errors: []*scriptv1.Problem{{File: d.file, Message: "cannot compile the script: " + cause}}}
	}
	child, err := subprocess.Start(inspectRole, cpu)
	if err != nil {
		return failed(err.Error())
	}
	defer child.Close()

	// If the child dies before it has read this, Cause says why.
	_ = json.NewEncoder(child.Stdin).Encode(&scriptv1.Source{File: d.file, Text: d.text})
	var report Report
	if err := json.NewDecoder(child.Stdout).Decode(&report); err != nil {
		return failed(child.Cause())
	}
	return report
}

func init() {
	subprocess.Enter(inspectRole, func(watchdog *subprocess.Watchdog) {
		var source scriptv1.Source
		if json.NewDecoder(os.Stdin).Decode(&source) == nil {
			watchdog.Begin()
			_ = json.NewEncoder(os.Stdout).Encode(inspect(&source))
		}
	})
}

func inspect(source *scriptv1.Source) Report {
	program, problems := Compile(source)
	return Report{Meta: program.Meta, Errors: problems, UnknownOptions: program.unknownOptions(), Sites: program.sites()}
}

func (p *Program) sites() (sites []Site) {
	slices.SortFunc(p.calls, func(a, b *ast.CallExpression) int { return cmp.Compare(a.Idx0(), b.Idx0()) })
	offset, line, column := 0, 1, 1
	for _, call := range p.calls {
		passed := p.text[offset : offsetOf(call)-len(opening)]
		offset += len(passed)
		if end := strings.LastIndexByte(passed, '\n'); end >= 0 {
			line, column, passed = line+strings.Count(passed, "\n"), 1, passed[end+1:]
		}
		column += utf8.RuneCountInString(passed)

		site := Site{Line: line, Column: column}
		if len(call.ArgumentList) > 1 {
			options := plainProperties(call.ArgumentList[1])
			site.Label, _ = literalString(options["label"])
			site.Phase, _ = literalString(options["phase"])
			site.AgentType, _ = literalString(options["agentType"])
			site.Model, _ = literalString(options["model"])
			site.Executor, _ = literalString(options["executor"])
		}
		sites = append(sites, site)
	}
	return sites
}
