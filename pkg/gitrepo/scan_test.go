package gitrepo_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

const (
	addSubmodule = "git init -q ../lib; (cd ../lib; " + initialize + "echo l > l; git add .; git commit -qm first); " +
		"git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm lib"
	addClone = "mkdir clone; (cd clone; " + initialize + "echo c > c; git add .; git commit -qm first)"
)

// nextTick waits until the times on new files lie after those on old ones, and gives a moment in between.
func nextTick() time.Time {
	defer time.Sleep(gitrepo.ClockTick)
	return time.Now()
}

func scan(t *testing.T, workspace string, before gitrepo.Fingerprint, since time.Time, read ...string) (gitrepo.Fingerprint, []string) {
	t.Helper()
	var watched, changed []string
	for _, path := range read {
		watched = append(watched, filepath.Join(workspace, path))
	}
	found, err := (&gitrepo.Scanner{Workspace: workspace}).Scan(t.Context(), before, since, watched)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range found.Changed {
		relative, _ := filepath.Rel(workspace, path)
		changed = append(changed, relative)
	}
	return found.Fingerprint, changed
}

func TestAScanNamesWhatChangedSinceAFingerprint(t *testing.T) {
	type files = []string
	for name, c := range map[string]struct {
		before, after string
		read, want    files
	}{
		"nothing": {
			before: "echo x > a; touch new", after: "touch a new sub/b x.log; mkdir -p .qwen/workflows; touch .qwen/workflows/w.js",
		},
		"edits": {
			before: "echo x > a", after: "echo y > a; rm sub/b; touch 'n w'; ln -s a link", want: files{"a", "link", "n w", "sub/b"},
		},
		"Skein's temporary files": {
			before: "touch .skein-D4UDYLAZER7L", after: "mv .skein-D4UDYLAZER7L sub/.skein-M7DTB6EFCDRM; touch .skein-2027-01-03.1",
			want: files{".skein-2027-01-03.1"},
		},
		"a revert":          {before: "echo x > a; touch new", after: "git checkout -q a; rm new", want: files{"a", "new"}},
		"committing it":     {before: "echo x > a; touch new", after: "git add .; git commit -qm x"},
		"undoing a commit":  {before: "echo x > a; git commit -qam x", after: "git reset -q --soft HEAD~"},
		"a commit":          {after: "git mv a c; git commit -qm x", want: files{"a", "c"}},
		"before any commit": {before: "rm -rf .git; " + initialize, after: "git add .; git commit -qm x; echo y > a", want: files{"a"}},
		"more than are read": {
			before: "for i in $(seq 1200); do echo $i > f$i; done", after: "echo > f1; echo 000 > f999", want: files{"f1", "f999"},
		},
		"a submodule": {before: addSubmodule, after: "echo x > lib/l", want: files{"lib/l"}},
		"a submodule's commit": {
			before: addSubmodule, after: "cd lib; " + initialize + "echo x > l; git commit -qam x", want: files{"lib/l"},
		},
		"a nested clone":  {before: addClone, after: "echo x > clone/c", want: files{"clone/c"}},
		"a clone removed": {before: addClone, after: "rm -rf clone", want: files{"clone"}},
		"no repository": {
			before: "rm -rf .git; mkdir node_modules", after: "echo x > a; rm sub/b; touch node_modules/m .gitignore",
			want: files{"a", "sub/b"},
		},
		"ignored files": {
			before: "touch r.log u.log", after: "echo x > r.log; echo x > u.log", read: files{"r.log", "a"}, want: files{"r.log"},
		},
		"an ignored folder": {
			before: "mkdir d.log; touch d.log/f", after: "rm d.log/f; touch d.log/g", read: files{"d.log"},
			want: files{"d.log/f", "d.log/g"},
		},
		"a mode": {
			before: "echo x > a; touch new", after: "chmod +x a new sub/b", want: files{"a", "new", "sub/b"},
		},
		"a committed mode":         {after: "chmod +x a; git commit -qam x", want: files{"a"}},
		"committing an executable": {before: "chmod +x a", after: "git commit -qam x"},
		"taking it from the index": {before: "chmod +x a; git commit -qam x", after: "git rm -q --cached a; git commit -qm x"},
		"files that git is told to pass over": {
			before: "git update-index --skip-worktree a; git update-index --assume-unchanged sub/b .gitignore; echo x > a",
			after:  "echo a > a; echo x > sub/b; touch .gitignore", want: files{"a", "sub/b"},
		},
		"an ignored file that was missing": {
			after: "touch r.log u.log", read: files{"r.log" + gitrepo.WasMissing, "m.log" + gitrepo.WasMissing}, want: files{"r.log"},
		},
		"a file that was read beside the workflows": {
			before: "mkdir -p .qwen/workflows; cd .qwen/workflows; touch w.js list", after: "cd .qwen/workflows; echo x | tee w.js list",
			read: files{".qwen/workflows/list"}, want: files{".qwen/workflows/list"},
		},
		"a pattern's new match": {after: "touch r.log", read: files{"*.log" + gitrepo.WasMissing}, want: files{"r.log"}},
		"a folder outside that was searched": {
			before: "mkdir -p ../o/.git; touch ../o/f", after: "echo x > ../o/f; touch ../o/g ../o/.git/index",
			read: files{"../o" + gitrepo.IgnoredBelow}, want: files{"../o/f", "../o/g"},
		},
		"folders that swap places": {
			before: "mkdir d e; echo d > d/f; echo e > e/f; touch -t 200101010000 d/f e/f; sleep 0.05",
			after:  "mv d t; mv e d; mv t e", want: files{"d/f", "e/f"},
		},
		"a file outside":      {before: "touch ../o", after: "echo x > ../o", read: files{"../o"}, want: files{"../o"}},
		"a read file is gone": {after: "git rm -q a; git commit -qm x", read: files{"a"}, want: files{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newRepository(t)
			sh(t, dir, c.before)
			const inventory = "find . -path '*.git/*' -type f -exec cksum {} + | sort"
			untouched := sh(t, dir, inventory)
			first, _ := scan(t, dir, nil, time.Time{}, c.read...)
			if sh(t, dir, inventory) != untouched {
				t.Fatal("the repository was changed")
			}
			since := nextTick()
			sh(t, dir, c.after)
			second, changed := scan(t, dir, first, since, c.read...)
			if !slices.Equal(changed, c.want) {
				t.Errorf("changed = %q; want %q", changed, c.want)
			}

			stored := gitrepo.Fingerprint{}
			if err := errors.Join(stored.Apply(first.Encode(nil)), stored.Apply(second.Encode(first))); err != nil ||
				!maps.Equal(stored, second) {
				t.Errorf("stored = %v, %v; want %v", stored, err, second)
			}
			if _, again := scan(t, dir, second, nextTick(), c.read...); len(again) > 0 {
				t.Errorf("a further scan names %q", again)
			}
		})
	}
}

func TestAScanWithNoFingerprintGoesByTimes(t *testing.T) {
	for after, want := range map[string][]string{
		"true": nil, "touch x.log": nil, "echo x > a; git commit -qam x": {"a"}, "rm a": {"a"}, "touch sub/new": {"sub/new"},
		"rm sub/old": {"sub"}, "git mv a c; git commit -qm x": {"a", "c"},
	} {
		t.Run(after, func(t *testing.T) {
			dir := newRepository(t)
			sh(t, dir, "echo dirty > sub/b; touch sub/old")
			since := nextTick()
			sh(t, dir, after)
			if _, changed := scan(t, dir, nil, since); !slices.Equal(changed, want) {
				t.Errorf("changed = %q; want %q", changed, want)
			}
		})
	}
}

func TestAFileBesideTheWorkflowsIsNotChangedByBeingRead(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, "mkdir -p .qwen/workflows; touch .qwen/workflows/list")
	first, _ := scan(t, dir, nil, time.Time{})
	if _, changed := scan(t, dir, first, nextTick(), ".qwen/workflows/list"); len(changed) > 0 {
		t.Errorf("changed = %q", changed)
	}
}

func TestARepositorysSettingsCannotHideAnEditThatKeepsSizeAndTime(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, "git config core.trustCtime false; git config core.checkStat minimal; touch -t 200101010000 a; git status")
	first, _ := scan(t, dir, nil, time.Time{})
	sh(t, dir, "echo x > other; touch -r a other; mv other a")
	if _, changed := scan(t, dir, first, time.Time{}); !slices.Equal(changed, []string{"a"}) {
		t.Errorf("changed = %q", changed)
	}
}

// Not parallel: it replaces os.Stderr, which every scan reads.
func TestAnIgnoredFileThatTookTheOutputStaysOutOfLaterScans(t *testing.T) {
	dir := initRepository(t)
	sh(t, dir, "touch other.log")
	log, err := os.Create(filepath.Join(dir, "run.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	stderr := os.Stderr
	os.Stderr = log
	first, _ := scan(t, dir, nil, time.Time{})
	os.Stderr = stderr

	later, err := (&gitrepo.Scanner{Workspace: dir}).Scan(t.Context(), first, nextTick(), nil)
	if want := []string{filepath.Join(dir, "other.log")}; err != nil || !slices.Equal(later.Ignored.Paths, want) {
		t.Errorf("ignored = %q, %v; want %q", later.Ignored.Paths, err, want)
	}
}

func TestAScanCoversOnlyTheWorkspace(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, "mkdir own.log; touch own.log/f")
	for workspace, want := range map[string]string{"sub": "b", "own.log": "f"} {
		first, _ := scan(t, filepath.Join(dir, workspace), nil, time.Time{})
		sh(t, dir, "echo x >> a; echo x >> sub/b; echo x >> own.log/f; git commit -qam x")
		if _, changed := scan(t, filepath.Join(dir, workspace), first, time.Time{}); !slices.Equal(changed, []string{want}) {
			t.Errorf("in %s, changed = %q", workspace, changed)
		}
	}
}

func TestTheFirstReleasesFingerprintStillServes(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, addSubmodule+"; echo x > a; chmod +x a; echo y > new")
	stored := gitrepo.Fingerprint{}
	encoded := sh(t, dir, `echo "@$(git rev-parse HEAD)|$(git hash-object a | cut -c-16) a|$(git hash-object new | cut -c-16) new"`)
	if err := stored.Apply([]byte(strings.ReplaceAll(encoded, "|", "\x00"))); err != nil {
		t.Fatal(err)
	}
	sh(t, dir, "echo z > new; echo z > sub/b")
	if _, changed := scan(t, dir, stored, time.Time{}); !slices.Equal(changed, []string{"new", "sub/b"}) {
		t.Errorf("changed = %q", changed)
	}
}

// BenchmarkScanOfManyUntrackedFiles is the first scan of a run and the last.
func BenchmarkScanOfManyUntrackedFiles(b *testing.B) {
	dir := fspath.Real(b.TempDir())
	if out, err := exec.Command("git", "init", "-q", dir).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for i := range 50_000 {
		path := filepath.Join(dir, strconv.Itoa(i/100), strconv.Itoa(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(path), 0o644)); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		scanner, since := &gitrepo.Scanner{Workspace: dir}, time.Now()
		first, err := scanner.Scan(b.Context(), nil, since, nil)
		last, lastErr := scanner.Scan(b.Context(), first.Fingerprint, since, nil)
		if err := errors.Join(err, lastErr); err != nil || len(last.Changed) > 0 {
			b.Fatalf("changed = %q, %v", last.Changed, err)
		}
	}
}
