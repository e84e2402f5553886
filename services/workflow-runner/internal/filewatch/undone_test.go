package filewatch

import (
	"os/exec"
	"testing"
)

func (p *project) sh(script string) {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", script)
	cmd.Dir = p.root
	p.must(cmd.Run())
}

func (p *project) run(script string) {
	defer p.begin(Intent{Record: 1}).End(p.Context())
	p.sh(script)
}

// commitFiles lets git put them back.
func (p *project) commitFiles() {
	p.sh("git add .; git -c user.name=t -c user.email=t@example.com -c commit.gpgSign=false commit -qm first")
	nextTick()
}

// The Watcher is not closed, as after a kill.
func TestUndoingTheRunsWorkIsAChange(t *testing.T) {
	const undo = "git checkout -q .; git clean -fdq"
	for name, c := range map[string]struct {
		run    func(*project)
		others string
		want   []string
	}{
		"an edit":             {func(p *project) { p.edit("shared") }, undo, []string{"shared"}},
		"a command's edit":    {func(p *project) { p.run("echo x > shared") }, undo, []string{"shared"}},
		"its new file":        {func(p *project) { p.run("echo x > src/c") }, undo, []string{"src/c"}},
		"its removal":         {func(p *project) { p.run("rm src/a") }, undo, []string{"src/a"}},
		"in its new folder":   {func(p *project) { p.run("mkdir d; touch d/a d/b") }, "rm d/a", []string{"d/a"}},
		"not what it undid":   {func(p *project) { p.run("touch t; echo x > shared"); p.run("rm t; git checkout -q .") }, "touch u; rm u", nil},
		"nor what it left be": {func(p *project) { p.run("echo x > shared") }, "touch src/a; git add .", nil},
	} {
		t.Run(name, func(t *testing.T) {
			forEachWayToWatch(t, func(p *project) {
				p.commitFiles()
				c.run(p)
				nextTick()
				p.sh(c.others)
				p.wantOutside(c.want...)
			})
		})
	}
}

func TestAChangeThatWasReadIsNoticedThoughItIsUndone(t *testing.T) {
	p := newProject(t)
	p.commitFiles()
	p.edit("src/a")
	nextTick()
	p.write("shared")
	p.Read([]string{p.path("shared"), p.path("src"), p.path("src/a")})
	p.sh("git checkout -q shared")
	p.wantOutside("shared")
}
