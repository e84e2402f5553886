package sandbox

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// mac is a machine whose files do not exist, so that only the profile's patterns can cover them.
type mac struct {
	snapshot *configv1.Snapshot
	profile  Profile
}

const macTmp = "/Users/Zoë/.skein/scratch/1"

func newMac(workspace, root string) *mac {
	return &mac{
		snapshot: &configv1.Snapshot{
			Workspace: workspace, HomeDir: "/Users/Zoë", Permissions: &configv1.Permissions{},
			Sandbox: &configv1.Sandbox{StateDir: "/Users/Zoë/.skein"},
		},
		profile: Profile{Root: root, Writable: true},
	}
}

func (m *mac) guard() *guard {
	root, policy := m.profile.Root, rules.New(m.snapshot)
	v, fileRules := view{"/usr": {readOnly, "/usr"}, root: {editable, root}, "/tmp": {private, macTmp}}, policy.FileRules(root)
	if m.profile.Open {
		v, fileRules = view{"/": {editable, "/"}}, policy.OpenFileRules(root)
	}
	g := makeGuard(Command{Profile: &m.profile}, v, fileRules, &layout{home: m.snapshot.HomeDir, stateDir: m.snapshot.Sandbox.StateDir})
	g.trees = []restrictedTree{{root: root, rules: fileRules}}
	return g
}

func accessIn(p *profileReader, path string) rules.FileAccess {
	switch {
	case !p.mayRead(path):
		return rules.Hidden
	case !p.mayWrite(path):
		return rules.ReadOnly
	}
	return rules.Writable
}

// chooser makes up rules and paths from few names, so that they often meet.
type chooser struct{ *rand.Rand }

func (c chooser) one(words string) string {
	all := strings.Split(words, " ")
	return all[c.IntN(len(all))]
}

func (c chooser) path(words string, most int) string {
	names := make([]string, 1+c.IntN(most))
	for i := range names {
		names[i] = c.one(words)
	}
	return strings.Join(names, "/")
}

const (
	folderNames = "a a A b app ab é É x\ny .claude .GIT .ssh"
	fileNames   = "a B ab é k.pem K.PEM c1 c+ .env .ENV.local .env.example .env.test .envrc .mcp.json settings.json config"
	globNames   = `a a B app é * * ** ** *.pem k.* ? a? c[0-9] [a-b] {a,b} *.{pem,json} {a/b,c1} c\+ .env .env.* .claude .ssh`
)

func (c chooser) file() string {
	if c.IntN(4) == 0 {
		return c.one(fileNames)
	}
	return c.path(folderNames, 3) + "/" + c.one(fileNames)
}

func (c chooser) rules(most int) (list []string) {
	for range c.IntN(most + 1) {
		start := c.one("./ ./ ./ **/ **/ / ~/ ~/app/ ~/*/ //Users/ ../   ")
		list = append(list, c.one("Read Read Edit Write")+"("+start+c.path(globNames, 3)+")")
	}
	return list
}

func (c chooser) mac() *mac {
	workspace := c.one(`/Users/Zoë/app /Users/Zoë/app /Users/Zoë/app/a /Users/Zoë /srv/a/.claude/"b"(1)`)
	m := newMac(workspace, workspace)
	if c.IntN(3) == 0 {
		m.profile.Root = "/Users/Zoë/.skein/worktrees/1"
		if workspace == "/Users/Zoë/app/a" {
			m.snapshot.ProjectRoot, m.profile.Root = "/Users/Zoë/app", m.profile.Root+"/a"
		}
	}
	m.snapshot.Permissions = &configv1.Permissions{Deny: c.rules(2), Ask: c.rules(1)}
	if c.IntN(2) == 0 {
		m.snapshot.Permissions.Allow = c.rules(12)
	}
	m.snapshot.Member, m.profile.Open = c.IntN(8) == 0, c.IntN(8) == 0
	return m
}

func TestSeatbeltEnforcesTheRulesOnFilesThatDoNotExistYet(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		c := chooser{rand.New(rand.NewPCG(seed, 0))}
		m := c.mac()
		g := m.guard()
		p := readProfile(t, g)
		// Where one protected name lies within another, an allow rule lifts only the first.
		isExact := len(m.snapshot.Permissions.Allow) == 0 && !m.snapshot.Member && !m.profile.Open
		for range 60 {
			path := m.profile.Root + "/" + c.file()
			got, want := accessIn(p, path), g.rules.Access(path)
			if got < want || got > want && isExact && !mayBeStricter(m, path) {
				t.Fatalf("seed %d: %q has the access %d, want %d, in %s with %v", seed, path, got, want, m.profile.Root, m.snapshot)
			}
		}
	}
}

// mayBeStricter is true where ? takes all the bytes of several characters, or where a*/** is taken to match a itself.
func mayBeStricter(m *mac, path string) bool {
	texts := strings.Join(slices.Concat(m.snapshot.Permissions.Deny, m.snapshot.Permissions.Ask), "")
	return strings.Contains(texts, "?") && strings.ContainsAny(path[len(m.profile.Root):], "éÉ") || strings.Contains(texts, "*/**")
}

func TestSeatbeltLetsNoMoveOfAFolderLiftARule(t *testing.T) {
	t.Parallel()
	moves := 0
	for seed := range uint64(seeds) {
		c := chooser{rand.New(rand.NewPCG(seed, 1))}
		m := c.mac()
		m.profile.Open = false
		g := m.guard()
		p := readProfile(t, g)
		for range 60 {
			place := func() string {
				return []string{m.profile.Root, m.profile.Root, macTmp}[c.IntN(3)] + "/" + c.path(folderNames, 2)
			}
			from, to, file := place(), place(), "/"+c.file()
			if !p.mayMoveFolder(from, to) {
				continue
			}
			moves++
			before, after := accessIn(p, from+file), accessIn(p, to+file)
			// An allow rule that holds at any depth of the project does not hold in the temporary folder.
			mayDiffer := len(m.snapshot.Permissions.Allow) > 0 && fspath.Inside(macTmp, from) != fspath.Inside(macTmp, to)
			if before != after && !mayDiffer {
				t.Fatalf("seed %d: moving %q to %q takes %q from %d to %d, with %v", seed, from, to, file, before, after, m.snapshot)
			}
		}
	}
	if moves < 10*seeds {
		t.Errorf("only %d folders could be moved", moves)
	}
}

const seeds = 200

func TestSeatbeltKeepsTheExceptions(t *testing.T) {
	const root = "/Users/Zoë/app"
	m := newMac(root, root)
	m.snapshot.Permissions.Allow = []string{"Read(.env.test)", "Edit(./.claude/agents/**)", "Read(./**)", "Read(./fixtures/**/.env)"}
	p := readProfile(t, m.guard())
	for path, want := range map[string]rules.FileAccess{
		root + "/api/.env.example": rules.Writable, root + "/api/.env.test": rules.ReadOnly, root + "/api/.env": rules.Hidden,
		root + "/.claude/agents/a.md": rules.Writable, root + "/.claude/settings.json": rules.ReadOnly,
		root + "/.env/bin/python": rules.Writable, macTmp + "/out": rules.Writable, "/usr/bin/git": rules.ReadOnly,
		"/Users/Zoë/notes": rules.Hidden,
	} {
		if got := accessIn(p, path); got != want {
			t.Errorf("%s has the access %d, want %d", path, got, want)
		}
	}
	if p.mayMoveFolder(root+"/api", root+"/fixtures/api") {
		t.Error("a secret can be moved to where an allow rule covers it")
	}
	if !p.mayMoveFolder(root+"/src", root+"/lib") || p.mayMoveFolder(root, macTmp+"/app") || p.allows("file-clone", root+"/src", folder) {
		t.Error("a folder in the project may be moved, but not the project, and none may be cloned")
	}
}

// realMac assembles the guard for a project that a script makes.
func realMac(t *testing.T, script string, snapshot *configv1.Snapshot) (root string, g *guard) {
	root = fspath.Real(t.TempDir())
	runIn(t, root, script)
	snapshot.Workspace = root
	l := New(snapshot)
	t.Cleanup(l.Close)
	profile := &Profile{Root: root, Writable: true, Policy: rules.New(snapshot)}
	g, err := l.newGuard(t.Context(), &backend{}, Command{Argv: []string{"git"}, Profile: profile})
	if err != nil {
		t.Fatal(err)
	}
	return root, g
}

func runIn(t *testing.T, dir, script string) string {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestSeatbeltProtectsWhatHooksAndLinksLeadTo(t *testing.T) {
	hooks := []*configv1.Hook{{Command: "sh tools/later.sh"}, {Command: "python3 py/check.py"}}
	root, g := realMac(t, "mkdir -p py/lib conf; echo 'import lib.rules' > py/check.py; ln -s conf/keys .env; ln -s conf/ai .claude",
		&configv1.Snapshot{Hooks: hooks})
	p := readProfile(t, g)
	for name := range strings.FieldsSeq(`tools/later.sh TOOLS/Later.sh tools/other.sh py/json.py py/json/__init__.py py/notes.txt
		py/__pycache__/json.cpython-313.pyc py/lib/rules.so py/lib/rules/__init__.py py/lib/other.py conf/keys conf/ai/x conf/x`) {
		if got, want := accessIn(p, root+"/"+name), g.rules.Access(root+"/"+name); got != want {
			t.Errorf("%s has the access %d, want %d", name, got, want)
		}
	}
	if p.allows("file-write-create", root+"/tools", "SYMLINK") || p.mayMoveFolder(root+"/made", root+"/tools") {
		t.Error("another folder can take the place of the script's")
	}
}

func TestSeatbeltShowsOnlyTheObjectsThatWereChecked(t *testing.T) {
	root, g := realMac(t, "git init -q; echo packed > a; git add a; git repack -qd; echo loose > b; git add b", &configv1.Snapshot{})
	old, _ := filepath.Glob(root + "/.git/objects/*/*")
	g.began = time.Now()
	p := readProfile(t, g)
	for _, path := range old {
		if !p.mayRead(path) {
			t.Errorf("%s cannot be read", path)
		}
	}
	id := runIn(t, root, "echo secret > .env; git hash-object -w .env")
	for _, name := range []string{".git/objects/" + id[:2] + "/" + id[2:], ".git/objects/pack/new.pack", "clone/.git/objects/aa/bb"} {
		if p.mayRead(root+"/"+name) || len(old) == 0 {
			t.Errorf("%s can be read, beside %v", name, old)
		}
	}
}

func TestSeatbeltStopsAProcessAtEachWriteThatCounts(t *testing.T) {
	const home, root = "/Users/Zoë", "/Users/Zoë/.work/app"
	for _, writable := range []bool{true, false} {
		g := newMac(root, root).guard()
		if !writable {
			g.view[root] = mount{readOnly, root}
		}
		g.view[home+"/go/pkg/mod"] = mount{overlay, home + "/go/pkg/mod"}
		p := readProfile(t, g)
		for path, want := range map[string]bool{
			root + "/src/a.go": !writable, root + "/.env": true, root + "/.git/config": true, root + "/.mcp.json": true,
			home + "/.ssh/authorized_keys": true, home + "/.qwen/settings.json": true, home + "/.skein/trust.json": true,
			home + "/notes": true, home + "/.zshrc": true, "/usr/bin/x": true, "/private/tmp/x": true,
			root + "/src/__pycache__/a.pyc": false, root + "/.git/index.lock": false, macTmp + "/x": false,
			home + "/.config/go/x": false, home + "/Library/Caches/x": false, home + "/go/pkg/mod/lock": false, "/dev/dtracehelper": false,
		} {
			for _, operation := range []string{"file-write-create", "file-write-data", "file-write-times", "file-link"} {
				if got := p.stops(operation, path, regularFile); got != want {
					t.Errorf("writable = %v: %s on %s stops = %v; want %v", writable, operation, path, got, want)
				}
			}
		}
		if p.stops("file-read-data", root+"/.env", regularFile) || !p.allows("file-write-data", "/dev/null", regularFile) {
			t.Error("a denied read stops a process, or /dev/null cannot be written")
		}
	}
}

// The system's bash looks for a folder for a here-document by asking whether each may be written, and last tries its own.
func TestSeatbeltStopsNoProcessThatAsksWhetherAFolderIsWritable(t *testing.T) {
	const root = "/Users/Zoë/app"
	p := readProfile(t, newMac(root, root).guard())
	for path, want := range map[string]bool{"/private/var/tmp": false, "/private/tmp": false, "/usr": false, root: true, macTmp: true} {
		if p.allows("file-write-data", path, folder) != want || p.stops("file-write-data", path, folder) {
			t.Errorf("%s: want writable = %v, and no stop", path, want)
		}
	}
}
