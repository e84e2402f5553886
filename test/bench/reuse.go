package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const reuseCommits = 20

// reuse audits this repository at each of its latest commits, after one audit that pays for everything.
// The figures are counts, so they are taken once.
func (b *bench) reuse() {
	t := b.table("What reuse saves", "Each agent reads", "Files", "Files that a commit changed", "Tokens paid", "Times fewer")
	for _, row := range []struct {
		name       string
		neighbours int
	}{{"Its file", 0}, {"Its file and two beside it", 2}} {
		t.row(row.name, func() ([]string, error) {
			figures, err := withRig(func(r *rig) ([]float64, error) { return auditAlongCommits(r, row.neighbours) })
			if err != nil {
				return nil, err
			}
			return cells("%.0f|%.1f%%|%.1f%%|%.0f", figures[0], 100*figures[1], 100*figures[2], 1/figures[2]), nil
		})
	}
}

// auditAlongCommits gives the mean number of files, the share of them that a commit changed, and the share of tokens that was paid.
func auditAlongCommits(r *rig, neighbours int) ([]float64, error) {
	r.project = filepath.Join(r.root, "clone")
	if output, err := exec.Command("git", "clone", "--quiet", "--no-checkout", site.Repo(), r.project).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("clone this repository: %w: %s", err, output)
	}
	commits, err := r.gitLines("rev-list", "--first-parent", "--reverse", fmt.Sprint("--max-count=", reuseCommits+1), "HEAD")
	if err != nil || len(commits) <= reuseCommits {
		return nil, errors.Join(err, fmt.Errorf("it takes a clone with over %d commits", reuseCommits))
	}
	server, err := scripted.Start(auditor{r.project, neighbours}.answer)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	r.env = append(r.env, "OPENAI_BASE_URL="+server.URL)

	var files, changedFiles, paid, reused float64
	for i, commit := range commits {
		if _, err := r.gitLines("checkout", "--quiet", "--force", commit); err != nil {
			return nil, err
		}
		run, err := r.audit()
		if err != nil {
			return nil, err
		} else if i == 0 {
			continue
		}
		changed, err := r.gitLines("diff", "--name-only", "--no-renames", commits[i-1], commit)
		if err != nil {
			return nil, err
		}
		for _, call := range run.Calls {
			if file, isAudit := strings.CutPrefix(call.Label, "audit "); isAudit {
				if files++; slices.Contains(changed, file) {
					changedFiles++
				}
			}
		}
		paid, reused = paid+run.Tokens, reused+run.Reused.Tokens
	}
	return []float64{files / reuseCommits, changedFiles / files, paid / (paid + reused)}, nil
}

func (r *rig) gitLines(args ...string) ([]string, error) {
	spent, err := measure(r.command("git", args...))
	return strings.FieldsFunc(spent.stdout, func(c rune) bool { return c == '\n' }), err
}

// shownRun is a part of what `show --json` prints.
type shownRun struct {
	RunID  string
	Tokens float64
	Reused struct{ Tokens float64 }
	Calls  []struct{ Label string }
}

// audit runs the example on every source file, with reuse.
func (r *rig) audit() (run shownRun, _ error) {
	decode := func(args ...string) error {
		spent, err := commandLine(append(args, "--json")...)(r, job{})
		return cmp.Or(err, json.Unmarshal([]byte(spent.stdout), &run))
	}
	if err := decode("run", site.Repo("examples", "audit.js"), "--reuse", "--quiet", "--args", `{"maxFiles": 5000}`); err != nil {
		return run, err
	}
	err := decode("show", run.RunID)
	return run, err
}

// auditor plays the example's agents. It finds something in one file out of five, and counts four bytes to a token.
type auditor struct {
	project    string
	neighbours int
}

var auditedFile = regexp.MustCompile(`(?m)^- (.+)$|claims this about (.+), line`)

func (a auditor) answer(request *scripted.Request) scripted.Reply {
	named := auditedFile.FindStringSubmatch(request.Prompt)
	file, isCheck := named[1]+named[2], named[2] != ""
	findings := []object{}
	if hash(file)%5 == 0 {
		findings = append(findings, object{"file": file, "line": 1, "severity": "low", "title": "A fault", "detail": "Why", "fix": "How"})
	}
	reply := scripted.Structured(object{"findings": findings})
	if reads := append([]string{file}, a.beside(file)...); request.Turn < len(reads) {
		reply = scripted.Use("read_file", object{"file_path": reads[request.Turn]})
	} else if isCheck {
		reply = scripted.Structured(object{"real": true, "reason": "It was traced."})
	}
	reply.Usage = &scripted.Usage{Input: int64(len(request.Body) / 4), Output: int64(len(reply.Calls[0].Arguments) / 4)}
	return reply
}

// beside picks files of the same kind and folder, as stand-ins for the code that a file calls. A new file seldom changes the choice.
func (a auditor) beside(file string) (others []string) {
	entries, _ := os.ReadDir(filepath.Join(a.project, filepath.Dir(file))) // the file was just listed there
	for _, entry := range entries {
		if other := filepath.Join(filepath.Dir(file), entry.Name()); other != file && filepath.Ext(other) == filepath.Ext(file) {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(x, y string) int { return cmp.Compare(hash(x+file), hash(y+file)) })
	return others[:min(len(others), a.neighbours)]
}

func hash(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }
