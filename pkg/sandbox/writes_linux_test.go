package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestAReadOnlyProjectStaysAsItIs(t *testing.T) {
	s := newSite(t, "mkdir src")
	s.profile.Writable = false
	for script, blocked := range map[string]string{
		"touch made 2>/dev/null; true": "writing made",
		"echo more >> a.txt":           "writing a.txt",
		"rm a.txt":                     "writing a.txt",
		"mv a.txt b.txt":               "writing a.txt",
		"ln a.txt b || true":           "writing b",
		"chmod +x a.txt":               "writing a.txt",
		"cd src && mkdir -p deep/er":   "writing src/deep",
	} {
		s.wantBlocked(script, blocked)
	}
	s.want("mkdir -p src; rm -f nothing; test ! -x a.txt && cat a.txt; ls", "open\na.txt\nsrc")
	s.want("mkdir src/__pycache__ 2>/dev/null; true", "")
}

func TestABlockedChangeOfAttributesIsReported(t *testing.T) {
	const open = `perl -e 'open F, "<$ARGV[0]"; `
	call := func(number int, arguments string) string {
		return fmt.Sprintf(`%s($name, $value) = ("user.x", "y"); syscall %d, %s' $f`, open, number, arguments)
	}
	changes := []string{
		"touch -c -d 2001-01-01 $f", "touch -h -d 2001-01-01 $f", "chown $(id -u) $f", "chgrp -h $(id -g) $f",
		open + "chmod 0755, *F' $f", open + "chown $<, -1, *F' $f", open + "utime 1, 1, *F' $f", open + "chown $<, -1, $ARGV[0]' $f",
		call(unix.SYS_SETXATTR, "$ARGV[0], $name, $value, 1, 0"), call(unix.SYS_LSETXATTR, "$ARGV[0], $name, $value, 1, 0"),
		call(unix.SYS_FSETXATTR, "fileno F, $name, $value, 1, 0"), call(unix.SYS_REMOVEXATTR, "$ARGV[0], $name"),
		call(unix.SYS_LREMOVEXATTR, "$ARGV[0], $name"), call(unix.SYS_FREMOVEXATTR, "fileno F, $name"),
		call(unix.SYS_IOCTL, fmt.Sprintf(`fileno F, %d, $flags = pack "Q", 0`, unix.FS_IOC_SETFLAGS)),
	}
	s := newSite(t, "echo {} > .mcp.json")
	for _, change := range changes {
		s.wantBlocked("exec 2>/dev/null; f=.mcp.json; "+change+"; true", "writing .mcp.json")
		s.want("exec 2>/dev/null; f=a.txt; "+change+"; true", "")
	}
	// No mount covers a file that is newer than the command.
	got := s.during("mkdir .claude; touch .claude/hook; chmod 644 .claude/hook", open+"chmod 0755, *F' .claude/hook")
	if mode := s.outside("stat -c %a .claude/hook"); got.blocked != "writing .claude/hook" || mode != "644" {
		t.Errorf("got %+v, and the mode %s", got, mode)
	}
	s.profile.Writable = false
	s.wantBlocked("touch -c a.txt 2>/dev/null; true", "writing a.txt")
	s.want(`touch -c nothing /dev/null; exec 3> /tmp/gone; rm /tmp/gone; touch -c /dev/fd/3; perl -e 'chmod 0600, *STDOUT'`, "")
}

func TestAChangeToAFileThatIsLeftOutIsReported(t *testing.T) {
	s := newSite(t, "mkdir ../home/docs; echo kept > ../home/docs/notes")
	for _, change := range []string{
		"rm -f $f", "touch -c $f", "truncate -c -s 0 $f", "perl -e 'chmod 0600, shift' $f", "perl -e 'rename shift, q(here)' $f",
	} {
		s.wantBlocked("exec 2>/dev/null; f=~/docs/notes; "+change+"; true", "writing "+s.top+"/home/docs/notes")
		s.want("exec 2>/dev/null; f=~/docs/never-there; "+change+"; true", "")
	}
}

func TestOpeningForReadingAndWritingIsReportedExceptForADatabase(t *testing.T) {
	s := newSite(t, `printf 'SQLite format 3\0' > data; touch data-wal; echo kept > ~/notes`)
	s.profile.Writable = false
	const update = `perl -e 'open F, "+<", shift; print F "x"' `
	s.wantBlocked(update+"a.txt", "writing a.txt")
	s.wantBlocked(update+"~/notes", "writing "+s.top+"/home/notes")
	s.want(update+"data; "+update+"data-wal", "")
	s.wantBlocked(update+"data; echo attempt to write a readonly database", "writing data")
}

func TestOnlyAToolsOwnNotesAreBlockedInSilence(t *testing.T) {
	s := newSite(t, "")
	s.snapshot.Sandbox.StateDir = s.top + "/home/.local/state/skein"
	for change, path := range map[string]string{
		"echo x >> ~/.bashrc":                      ".bashrc",
		"mkdir ~/.ssh":                             ".ssh",
		"echo x > ~/.qwen/settings.json":           ".qwen/settings.json",
		"echo x > ~/.local/state/skein/trust.json": ".local/state/skein/trust.json",
	} {
		s.wantBlocked("exec 2>/dev/null; "+change+"; true", "writing "+s.top+"/home/"+path)
	}
	s.want("exec 2>/dev/null; mkdir -p ~/.config/tool ~/.local/state/tool /var/cache/fontconfig; echo x > ~/.tool/state; true", "")
}

func TestCopyingAHiddenFileWithItsFolderIsReported(t *testing.T) {
	s := newSite(t, "echo SECRET > .env")
	s.wantBlocked("cp -r . /tmp/copy; true", "writing /tmp/copy/.env")
	s.wantBlocked("mkdir /tmp/unpacked; tar c . | tar x -C /tmp/unpacked 2>/dev/null; true", "writing /tmp/unpacked/.env")
}

func TestOrdinaryFileWorkBehavesAsOutside(t *testing.T) {
	const script = `set -e; umask 027; mkdir -p w/a/b; cd w
		echo one > a/f; echo two >> a/f; (set -C; echo three > a/f) 2>/dev/null || echo exclusive
		ln a/f hard; ln -s a/new dangling; echo through > dangling; ln -s "$PWD/a" absolute; echo x > absolute/../up
		mv a/b c; mv hard c/; mv up nowhere/ 2>/dev/null || echo no folder; rmdir a 2>/dev/null || echo not empty
		printf '#!/bin/sh\necho ran' > run; chmod +x run; ./run; sed -i s/one/uno/ a/f
		mkfifo pipe; (echo piped > pipe &); sleep 0.05; cat pipe; rm pipe
		echo err > /dev/stderr; echo teed | tee >(cat > copy) > /dev/null; echo out > /dev/stdout; touch 'sp ace' é
		ln -s loop loop; (echo > loop) 2>/dev/null || echo loops; (echo > a) 2>/dev/null || echo folder
		(echo > /dev/tty) 2>/dev/null || echo no terminal
		touch -d 2001-01-01 a/f; cp -p a/f kept; tar c a | tar x -C c; touch -h -d 2002-01-01 loop; stat -c %Y kept c/a/f loop
		cat a/f a/new c/hard; find . -printf '%p %y %m %n\n' | sort; cd ..; rm -r w`
	s := newSite(t, "")
	want := s.outside("setsid -w bash -c '" + "eval \"$0\"' \"$(cat <<'END'\n" + script + "\nEND\n)\"")
	s.want(script, want)
}

func TestProtectedPathsHoldWhetherTheyExistOrNot(t *testing.T) {
	s := newSite(t, "git init -q; mkdir -p api/.claude lib; echo rule > api/.claude/x; echo lock > deps.lock; ln -s lib .agents")
	s.snapshot.Permissions.Deny = []string{"Edit(*.lock)", "Edit(config/prod/**)"}
	for script, path := range map[string]string{
		"echo x > .git/hooks/pre-commit":            ".git/hooks/pre-commit",
		"echo x > .mcp.json":                        ".mcp.json",
		"mkdir -p new/deep/.QWEN":                   "new/deep/.QWEN",
		"echo x > .env.local":                       ".env.local",
		"cp a.txt b; mv b .mcp.json":                ".mcp.json",
		"ln a.txt .mcp.json":                        ".mcp.json",
		"ln -s a.txt .claude":                       ".claude",
		"ln -s .mcp.json alias; echo x > alias":     ".mcp.json",
		"ln -s . here; mkdir here/.qwen":            ".qwen",
		"exec 7< .; mkdir /proc/self/fd/7/.qwen":    ".qwen",
		"echo x > api/.claude/x":                    "api/.claude/x",
		"mv api elsewhere":                          "api/.claude",
		"rm .agents":                                ".agents",
		"echo x > lib/skill.md":                     "lib/skill.md",
		"echo x > other.lock":                       "other.lock",
		"mkdir -p staged/prod; mv staged config":    "config/prod",
		"mkdir /tmp/.qwen; mv /tmp/.qwen ./.qwen":   ".qwen",
		`perl -e 'truncate "deps.lock", 0'`:         "deps.lock",
		`perl -e 'open F, "+<deps.lock" or die $!'`: "deps.lock",
	} {
		s.wantBlocked(script, "writing "+path)
	}
	s.run(`perl -e 'open F, "<deps.lock"; chmod 0755, *F'`)
	s.want("test ! -x deps.lock && echo x > .env.example", "")
	s.wantAbsent(".mcp.json", ".qwen", ".claude", ".env.local", "config", "other.lock", ".git/hooks/pre-commit", "lib/skill.md")
	s.wantFile("deps.lock", "lock\n")
	s.wantFile("api/.claude/x", "rule\n")
}

func TestALinkThatChangesDuringTheCheckMakesNoProtectedFile(t *testing.T) {
	s := newSite(t, "")
	s.run(`perl -e 'fork ? do { open F, ">link" for 1..3000 }
		: do { while (1) { for (".mcp.json", "a.txt") { symlink $_, "n"; rename "n", "link" } } }'`)
	s.wantAbsent(".mcp.json")
}

func TestTheProjectCannotBeGivenAnotherPath(t *testing.T) {
	s := newSite(t, "")
	const script = `mkdir /tmp/alias; perl -e 'my ($from, $to) = (".", "/tmp/alias"); syscall %d, %d;
		print syscall(%d, $from, $to, 0, %d, 0) == 0 ? "mounted" : "refused"'`
	s.want(fmt.Sprintf(script, unix.SYS_UNSHARE, unix.CLONE_NEWUSER|unix.CLONE_NEWNS, unix.SYS_MOUNT, unix.MS_BIND|unix.MS_REC), "refused")
	s.want("grep CapEff /proc/self/status", "CapEff:\t0000000000000000")
}

func TestNothingOutsideTheProjectChanges(t *testing.T) {
	s := newSite(t, "echo mine > ~/.bashrc; ln -s ~/through out; mkdir -p ~/.cache/go-build ~/tool/bin; echo built > ~/.cache/go-build/old")
	s.snapshot.CommandEnv[0] += ":" + s.top + "/home/tool/bin"
	for script, path := range map[string]string{
		"echo x > ~/made":          "home/made",
		"echo x >> ~/.bashrc":      "home/.bashrc",
		"echo x > out":             "home/through",
		"echo x > ~/tool/bin/made": "home/tool/bin/made",
		"echo x > ../made":         "made",
	} {
		s.wantBlocked(script, "writing "+filepath.Join(s.top, path))
	}
	s.wantAbsent("../home/made", "../home/through", "../home/tool/bin/made", "../made")
	s.wantFile("../home/.bashrc", "mine\n")

	name := "/tmp/" + filepath.Base(filepath.Dir(s.top)) + "-note"
	s.want("echo kept > "+name+"; cd ~/.cache; echo x > new; echo x > go-build/old; echo x > go-build/new", "")
	s.want("cat "+name, "kept")
	s.wantAbsent(name, "../home/.cache/new", "../home/.cache/go-build/new")
	s.wantFile("../home/.cache/go-build/old", "built\n")
}

func TestALaterCommandFindsWhatAnEarlierOneCached(t *testing.T) {
	s := newSite(t, "mkdir -p ../other ~/.cache/go-build/aa; echo mine > ~/.cache/go-build/aa/old")
	const inCache = "cd ~/.cache/go-build; "
	s.want(inCache+`echo built > aa/new; mkdir -p draft/deep; echo moved > draft/deep/f; mv draft bb; ln -s aa/new link; echo x > gone
		printf '#!/bin/sh\necho ran' > tool; chmod +x tool; touch -d @1000000 tool`, "")
	s.want(inCache+"cat aa/old aa/new bb/deep/f link; ./tool; stat -c %Y tool; rm gone; echo again > aa/new",
		"mine\nbuilt\nmoved\nbuilt\nran\n1000000")
	s.want(inCache+"cat aa/new; ls -A", "again\naa\nbb\nlink\ntool")

	// Neither a command with other rights, nor one in another worktree, nor the user gets any of it.
	const untouched = "aa\naa/old"
	s.profile.Writable = false
	s.want(inCache+"find * | sort", untouched)
	s.profile.Writable, s.profile.Root = true, s.top+"/other"
	s.want(inCache+"find * | sort", untouched)
	if got := s.outside(inCache + "find * | sort"); got != untouched {
		t.Errorf("the user's cache holds %q", got)
	}
}

func TestSavingACacheCopiesNothingFromAHiddenPartOfIt(t *testing.T) {
	s := newSite(t, "mkdir -p ~/.m2/repository/private; echo SECRET > ~/.m2/repository/private/key")
	s.snapshot.Permissions.Deny = []string{"Read(~/.m2/repository/private/**)"}
	s.want("cd ~/.m2/repository; mkdir open; touch open/key; rm -r open; ln -s private open", "")
	s.run("cat ~/.m2/repository/*/key")
	s.outside("! grep -r SECRET ../state")
}

func TestWhatAHookLoadsCannotBeChangedOrReplaced(t *testing.T) {
	s := newSite(t, `mkdir hooks real; ln -s real linked; echo '. "$(dirname "$0")/lib.sh"; . ./later/extra.sh' > hooks/guard.sh
		touch hooks/lib.sh real/run.sh; echo 'import json' > hooks/check.py`)
	s.snapshot.Hooks = []*configv1.Hook{{Command: "sh hooks/guard.sh; python3 hooks/check.py; sh linked/run.sh"}}
	for _, c := range [][2]string{
		{"echo x > hooks/lib.sh", "hooks/lib.sh"},
		{"echo x > hooks/re.py", "hooks/re.py"},
		{"mkdir later; echo x > later/extra.sh", "later/extra.sh"},
		{"rmdir later; ln -s mine later", "later"},
		{"ln -s mine draft; mv -T draft later", "later"},
		{"ln -P draft later", "later"},
		{"rm linked; mkdir linked; echo x > linked/run.sh", "linked/run.sh"},
	} {
		s.wantBlocked(c[0], "writing "+c[1])
	}
	s.want("echo x > hooks/notes.md; echo x > hooks/other.py", "")
}

func TestSettingsAddFolders(t *testing.T) {
	s := newSite(t, "mkdir ../data ../out; echo data > ../data/f; echo SECRET > ../data/.env")
	s.snapshot.Sandbox.Folders, s.snapshot.Sandbox.WritableFolders = []string{s.top + "/data"}, []string{s.top + "/out"}
	s.want("cat ../data/f; echo made > ../out/f", "data")
	s.wantFile("../out/f", "made\n")
	s.wantBlocked("cat ../data/.env", "reading "+s.top+"/data/.env")
	s.wantBlocked("rm ../data/f", "writing "+s.top+"/data/f")
	s.profile.Writable = false
	s.wantBlocked("rm ../out/f", "writing "+s.top+"/out/f")
}

func TestABubblewrapWithoutOverlaysStillKeepsTheCaches(t *testing.T) {
	s := newSite(t, `mkdir -p ../old ~/go/pkg/mod ~/.cache/go-build; echo module > ~/go/pkg/mod/m
		printf '#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1; esac; exec %s "$@"' "$(command -v bwrap)" > ../old/bwrap
		chmod +x ../old/bwrap`)
	s.snapshot.CommandEnv[0] = "PATH=" + s.top + "/old:" + os.Getenv("PATH")
	s.want("cat ~/go/pkg/mod/m; echo built > ~/.cache/go-build/new", "module")
	s.want("cat ~/.cache/go-build/new", "built")
	s.wantBlocked("rm ~/go/pkg/mod/m", "writing "+s.top+"/home/go/pkg/mod/m")
	s.wantAbsent("../home/.cache/go-build/new")
}

func TestAProcessThatIsKilledWhileItOpensAFileHoldsUpNoOther(t *testing.T) {
	newSite(t, "").want(`exec 2>/dev/null
		for i in $(seq 60); do
			for j in 1 2 3; do (while :; do : >> a.txt; done) & done
			sleep 0.005; kill -9 $(jobs -p); wait
		done
		echo served > made; cat made`, "served")
}
