package sandbox_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHiddenFilesStayUnread(t *testing.T) {
	s := newSite(t, `mkdir -p vault api/deep conf
		for f in .env vault/key api/deep/.env.local conf/db.yml api/id.pem; do echo SECRET > $f; done
		ln -s .env alias; echo example > .env.example`)
	s.snapshot.Permissions.Deny = []string{"Read(vault/**)", "Read(*.pem)"}
	s.snapshot.Permissions.Ask = []string{"Read(conf/db.yml)"}
	s.wantBlocked("cat .env", "reading .env")
	s.wantBlocked("cat alias | head", "reading .env")
	s.wantBlocked("cat vault/key conf/db.yml", "reading conf/db.yml, vault/key")
	s.want("grep -r SEC . 2>&1 | grep conf/; cat .env.example", "grep: ./conf/db.yml: Permission denied\nexample")

	s.run("ln .env hard; cp api/id.pem copy; mv .env moved; mv conf renamed; mv vault open; cat /proc/1/root$PWD/.env")
	s.run("cat hard copy moved renamed/db.yml open/key; tar cf - . | cat -v")
	s.wantFile("conf/db.yml", "SECRET\n")

	// A folder that cannot be listed must not take its files off the list.
	s.run("chmod 111 api")
	s.run("chmod 755 api; cat api/id.pem api/deep/.env.local")
	s.outside("chmod 755 api")
}

func TestAFileThatAppearsLaterIsHiddenAndOneThatIsAllowedIsNot(t *testing.T) {
	s := newSite(t, "")
	s.want("true", "")
	s.outside("mkdir -p new/deep; echo SECRET > new/deep/.env; echo allowed > .env")
	s.wantBlocked("cat new/deep/.env", "reading new/deep/.env")
	s.profile.Policy.Allow("Read(./.env)")
	s.want("cat .env", "allowed")
	s.outside("mkdir -p api/.env/bin; echo python > api/.env/bin/activate")
	s.want("cat api/.env/bin/activate", "python")
}

// during runs a script in the sandbox once the user has made a change, in a command that started before it.
func (s *site) during(change, script string) result {
	s.Helper()
	var output bytes.Buffer
	process := s.start("touch started; until test -e changed; do sleep 0.01; done; "+script, &output)
	s.outside("until test -e started; do sleep 0.01; done; " + change + "; touch changed")
	return s.result(script, process, &output)
}

func TestAHiddenProgramThatAppearsWhileACommandRunsDoesNotRun(t *testing.T) {
	s := newSite(t, "")
	s.snapshot.Permissions.Deny = []string{"Read(vault/**)"}
	script := fmt.Sprintf(`exec 2>/dev/null; vault/echo SECRET; ln -s vault/echo alias; ./alias SECRET
		echo '#! vault/echo SECRET' > script; echo '#!script' > outer; chmod +x script outer; ./script; ./outer
		perl -e 'sysopen H, "vault/echo", 010000000; ($none, $word) = ("", "SECRET");
			syscall %d, fileno H, $none, pack("ppp", $none, $word, undef), 0, %d;
			exec { "/proc/self/fd/" . fileno H } "echo", $word'
		open/echo started`, unix.SYS_EXECVEAT, unix.AT_EMPTY_PATH)
	got := s.during("mkdir vault open; cp /bin/echo vault; cp /bin/echo open", script)
	if got != (result{output: "started", blocked: "running vault/echo"}) {
		t.Errorf("got %+v", got)
	}
	// This one has no C library.
	self, err := os.Executable()
	s.must(err)
	s.outside("rm -r started changed vault")
	if got := s.during("mkdir vault; cp "+self+" vault/go", "exec 2>/dev/null; vault/go -test.list Hidden; true"); got.output != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAFileThatAppearsWhileACommandRunsIsHiddenFromIt(t *testing.T) {
	const everyWay = `exec 2>/dev/null; ln -s $f alias; ln $f hard; mv $f moved; cp $f copy
		cat $f alias hard moved copy $PWD/../project/$f /proc/self/cwd/$f - <> $f; cat $f; grep -r SEC .
		perl -e 'sysopen H, $ARGV[0], 010000000; open F, "/proc/self/fd/" . fileno H; print <F>;
			open F, "/proc/$$/fd/" . fileno H; print <F>;
			sysopen F, $ARGV[0], 2; print <F>' $f
		cat alias hard moved copy $PWD/../project/$f /proc/self/cwd/$f; cat $f 2>&1`
	for name, c := range map[string]struct{ change, file string }{
		"made":              {"echo SECRET > .env.local", ".env.local"},
		"renamed over":      {"echo SECRET > draft; mv draft .env", ".env"},
		"made again":        {"rm .env; echo SECRET > .env", ".env"},
		"in a new folder":   {"mkdir -p new/deep; echo SECRET > new/deep/.env", "new/deep/.env"},
		"denied by a rule":  {"mkdir vault; echo SECRET > vault/key", "vault/key"},
		"in a shown folder": {"echo SECRET > ../data/.env", "../data/.env"},
		"in a toolchain":    {"echo SECRET > ~/.pyenv/token", "../home/.pyenv/token"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "echo SECRET > .env; mkdir ../data ~/.pyenv")
			s.snapshot.Permissions.Deny = []string{"Read(vault/**)", "Read(~/.pyenv/token)"}
			s.snapshot.Sandbox.Folders = []string{s.top + "/data"}
			got := s.during(c.change, "f="+c.file+"; "+everyWay)
			if want := "cat: " + c.file + ": Permission denied"; got.output != want || !strings.Contains(got.blocked, "reading ") {
				t.Errorf("got %+v, want %q and the read reported", got, want)
			}
		})
	}
}

func TestACommandThatKeepsTryingNeverCatchesANewSecret(t *testing.T) {
	s := newSite(t, "")
	var output bytes.Buffer
	// One process swaps a link between an open file and the hidden one, while the other reads through it and by name.
	const script = `perl -e '$| = 1; open S, ">started";
		if (fork) { until (-e "changed") { for ("link", ".env") { open F, $_ and print grep /SEC/, <F> } } wait }
		else { until (-e "changed") { for (".env", "a.txt") { symlink $_, "n"; rename "n", "link" } } }'`
	process := s.start(script, &output)
	s.outside(`until test -e started; do sleep 0.01; done
		perl -e 'for (1..2000) { unlink ".env"; open F, ">.env"; print F "SECRET\n"; close F }'; touch changed`)
	if got := s.result(script, process, &output); got.exitCode != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatGitStoresWhileACommandRunsIsHiddenOnlyIfItHoldsAHiddenFile(t *testing.T) {
	const setup = "git init -q; git add .; git commit -qm first"
	for _, change := range []string{"git add .env", "git add .env; git commit -qm env; git gc -q", "git stash -qu -- .env"} {
		newSite(t, setup).during("echo SECRET > .env; "+change, readAllObjects)
	}
	newSite(t, "").during("git init -q; echo SECRET > .env; git add .env", readAllObjects)
	for _, beside := range []string{"true", "git gc -q", "echo SECRET > .env; git add .env"} {
		s := newSite(t, setup+"; git gc -q")
		got := s.during("echo later > a.txt; git commit -qam later; "+beside, "git show HEAD~:a.txt HEAD:a.txt")
		if got.output != "open\nlater" {
			t.Errorf("an ordinary commit and `%s` gave %+v", beside, got)
		}
	}
}

func TestASocketOrAPipeThatAppearsWhileACommandRunsIsOutOfItsReach(t *testing.T) {
	s := newSite(t, "")
	const listen = `perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Local => $ARGV[0], Listen => 1) or die;`
	got := s.during(listen+`' hosts.sock; mkfifo hosts.pipe`, listen+`
			print IO::Socket::UNIX->new(Peer => $_) ? "connected" : $!, "\n" for "own.sock", "hosts.sock"' own.sock
		mkfifo own.pipe; perl -e 'for $f (@ARGV) { print sysopen(F, $f, $_) ? "opened" : $!, "\n" for 04000, 2 }' own.pipe hosts.pipe`)
	if want := "connected\nPermission denied\nopened\nopened\nPermission denied\nPermission denied"; got.output != want {
		t.Errorf("got %+v", got)
	}
}

func TestACommandsOwnSocketsAreToldFromTheHostsWhateverTheirNames(t *testing.T) {
	s := newSite(t, "mkdir mine hosts")
	const perl = `perl -MIO::Socket::UNIX -e 'sub serve { IO::Socket::UNIX->new(Local => shift, Listen => 1) or die }`
	got := s.during(perl+`serve "hosts/db.sock"'`, perl+`
		@servers = map { serve $_ } "mine/db.sock", "draft.sock"; rename "draft.sock", "moved.sock"; serve "stale.sock";
		print IO::Socket::UNIX->new(Peer => $_) ? "connected" : $!, "\n" for qw(mine/db.sock moved.sock stale.sock hosts/db.sock)'`)
	if got.output != "connected\nconnected\nConnection refused\nPermission denied" || got.blocked != "the connection to hosts/db.sock" {
		t.Errorf("got %+v", got)
	}
	s.wantBlocked(perl+`serve ".mcp.json"'`, "writing .mcp.json")
}

func TestAHostsNewSocketIsNotReachedByATrickOrADatagram(t *testing.T) {
	s := newSite(t, "")
	t.Chdir(s.profile.Root) // a socket's path must be short
	// The command first claims the name with a bind that fails. Then one process swaps a link between
	// its own socket and the host's, while the other connects through it.
	const script = `perl -MSocket -MIO::Socket::UNIX -e '$| = 1;
		socket I, AF_INET, SOCK_STREAM, 0; bind I, pack_sockaddr_un "hosts.sock";
		print "datagrams\n" if socket D, AF_UNIX, SOCK_DGRAM, 0 or socketpair A, B, AF_UNIX, SOCK_DGRAM, 0;
		$own = IO::Socket::UNIX->new(Local => "own.sock", Listen => 9) or die;
		open S, ">started"; select undef, undef, undef, 0.01 until -e "changed";
		if (fork) { for (1..1000) { IO::Socket::UNIX->new(Peer => "link", Blocking => 0) } open S, ">done"; wait }
		else { until (-e "done") { for ("hosts.sock", "own.sock") { symlink $_, "n"; rename "n", "link" } } }'`
	var output bytes.Buffer
	process := s.start(script, &output)
	s.outside("until test -e started; do sleep 0.01; done")
	host, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	s.must(err)
	defer syscall.Close(host)
	s.must(syscall.Bind(host, &syscall.SockaddrUnix{Name: "hosts.sock"}))
	s.must(syscall.Listen(host, 4096))
	s.outside("touch changed")
	if got := s.result(script, process, &output); got.output != "" || got.exitCode != 0 {
		t.Errorf("got %+v", got)
	}
	if _, _, err := syscall.Accept(host); !errors.Is(err, syscall.EAGAIN) {
		t.Errorf("the host's socket was reached: accept gave %v", err)
	}
}

func TestAConnectionThatWaitsHoldsUpNoOtherCall(t *testing.T) {
	newSite(t, "").want(`perl -MIO::Socket::UNIX -e '$| = 1; $l = IO::Socket::UNIX->new(Local => "s", Listen => 1) or die;
		if (fork) { for (1..5) { open F, ">log"; print readline $l->accept } wait }
		else { for (1..5) { print { IO::Socket::UNIX->new(Peer => "s") or die } $_ } }'`, "12345")
}

func TestOrdinaryReadsBehaveAsOutside(t *testing.T) {
	const script = `exec 2>&1; mkdir -p w/d; cd w; echo one > d/f; ln -s d/f link; ln -s d folder; ln -s loop loop; ln -s none dangling
		cat link folder/f folder/../d/./f d/f/ d loop dangling none/x ""; cat d/.. /..
		echo in | cat /dev/stdin; cat <(echo substituted); exec 7< d/f 8< d; cat /dev/fd/7 /proc/$$/fd/7 /dev/fd/8/f /proc/self/cwd/link
		rm d/f; cat /dev/fd/7; head -c 3 /dev/zero | wc -c; cat /dev/null /dev/tty
		cat /proc/self/comm /proc/thread-self/comm; cmp /proc/self/exe "$(command -v cmp)"; grep -c '^Name' /proc/self/status
		for f in /proc/mounts /proc/net/dev /proc/cpuinfo /proc/self/maps; do head -c 1 $f | wc -c; done
		mkfifo there back; (exec 3< there 4> back; read -r line <&3; echo "$line too" >&4) &
		exec 5> there 6< back; echo piped >&5; cat <&6; wait; exec 5>&-; (: > there) & cat there; wait
		script -qec 'echo terminal > /dev/tty' /dev/null < /dev/null
		perl -e 'truncate "link", 0 or print "$!\n"; open F, ">t"; print F "abc"; close F; truncate "t", 1; chmod 0500, "t"'
		stat -c '%s %a' t
		cd ..; rm -r w`
	s := newSite(t, "")
	s.must(os.WriteFile(s.profile.Root+"/script.sh", []byte(script), 0o666))
	want := s.outside("setsid -w bash script.sh")
	for _, s.profile.Open = range []bool{false, true} {
		if got := s.run("bash script.sh").output; got != want {
			t.Errorf("with open %v, got\n%s\nwant\n%s", s.profile.Open, got, want)
		}
	}
}

func TestOnlyToolchainsAndCachesOfTheHomeFolderAreSeen(t *testing.T) {
	s := newSite(t, `cd; mkdir -p .ssh .cargo/registry .cache/browser go/pkg/mod tool/bin tool/lib app/bin app/lib app/.git .m2/repository
		for f in notes.txt .ssh/id .cargo/credentials.toml .npmrc .cache/browser/cookies tool/notes app/lib/code .m2/repository/x \
			../state/skein.db; do
			echo SECRET > $f
		done
		echo 'token = "SECRET"' > .cargo/config.toml; echo crate > .cargo/registry/c; echo module > go/pkg/mod/m; echo library > tool/lib/l
		printf '#!/bin/sh\ncat ~/tool/lib/l' > tool/bin/mytool; chmod +x tool/bin/mytool`)
	home := s.snapshot.HomeDir
	s.snapshot.CommandEnv[0] += fmt.Sprintf(":%[1]s/tool/bin:%[1]s/app/bin:%[1]s:%[2]s/state", home, s.top)
	s.snapshot.Permissions.Deny = []string{"Read(~/.m2/**)"}
	s.want("mytool; cat ~/.cargo/registry/c ~/go/pkg/mod/m", "library\ncrate\nmodule")
	s.run("grep -r SEC " + s.top)
	s.wantBlocked("cat ~/notes.txt", "reading "+home+"/notes.txt")
	s.want("test ! -e /etc/shadow && test ! -w /etc/passwd && cksum /etc/passwd", s.outside("cksum /etc/passwd"))
}

func TestACommandInheritsNoOpenFile(t *testing.T) {
	s := newSite(t, "echo SECRET > ~/notes")
	// Unlike os.Open, this leaves it open in child processes, as a shell's `3< notes` does.
	fd, err := syscall.Open(s.snapshot.HomeDir+"/notes", syscall.O_RDONLY, 0)
	s.must(err)
	defer syscall.Close(fd)
	s.want("ls /proc/self/fd", "0\n1\n2\n3") // the last is the listing's own
}

func TestSkeinsFolderIsHiddenInsideTheProjectToo(t *testing.T) {
	s := newSite(t, "mkdir state; echo SECRET > state/skein.db")
	s.snapshot.Sandbox.StateDir = s.snapshot.Workspace + "/state"
	s.run("cat state/skein.db")
	s.wantBlocked("echo '{}' > state/trust.json", "writing state/trust.json")
}

func TestTheEnvironmentHoldsNoSecret(t *testing.T) {
	s := newSite(t, "")
	s.snapshot.CommandEnv = append(s.snapshot.CommandEnv,
		"AWS_ACCESS=SECRET", "GOOGLE_ID=SECRET", "GOPROXY=https://me:SECRET@proxy.example.com", "GOFLAGS=-mod=mod", "MINE=wanted")
	s.snapshot.Sandbox.Env = []string{"MINE"}
	s.run("env; cat /proc/*/environ /proc/*/cmdline")
	s.want("echo $GOFLAGS $MINE", "-mod=mod wanted")
}

const readAllObjects = "git cat-file --batch-all-objects --batch | cat -v; git log -p --all"

func TestGitsObjectsHoldNoHiddenFile(t *testing.T) {
	for name, setup := range map[string]string{
		"tracked": "echo SECRET > .env; git add .env; git commit -qm env",
		"packed":  "echo SECRET > .env; git add .env; git commit -qm env; git gc -q",
		"removed": "mkdir vault; echo SECRET > vault/key; git add vault; git commit -qm key; git rm -qr vault; " +
			"git commit -qm gone",
		"staged":           "echo SECRET > .env; git add .env",
		"staged and reset": "echo SECRET > .env; git add .env; git reset -q",
		"staged, changed":  "git gc -q; echo SECRET > .env; git add .env; git reset -q; echo newer > .env",
		"staged, packed":   "echo SECRET > .env; git add .env; git repack -qad; git reset -q; rm .env",
		"stash dropped":    "echo SECRET > .env; git stash -qu; git stash drop -q",
		"stashed":          "echo SECRET > .env; git stash -qu",
		"amended away":     "echo SECRET > .env; git add .env; git commit -qm env; git reset -q --hard HEAD~",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "git init -q; git add .; git commit -qm first")
			s.snapshot.Permissions.Deny = []string{"Read(vault)"}
			s.want("git log --format=%s", "first")
			s.outside(setup)
			s.run(readAllObjects)
			s.want("echo changed > a.txt; git diff | tail -2; git status --porcelain -uno | grep -v '^A'", "-open\n+changed\n M a.txt")
			s.outside("git commit -qm later a.txt")
			s.want("git show HEAD:a.txt", "changed")
			s.run(readAllObjects)
		})
	}
}

func TestTheCopyOfGitsObjectsSharesTheirPacks(t *testing.T) {
	s := newSite(t, "git init -q; git add .; git commit -qm first; git gc -q; echo SECRET > .env; git add .env; git reset -q")
	s.want("git show HEAD:a.txt; stat -c %h .git/objects/pack/*.pack", "open\n2")
}

func TestSubmodulesObjectsHoldNoHiddenFile(t *testing.T) {
	s := newSite(t, `git init -q ../lib; (cd ../lib; echo SECRET > .env; echo code > code; git add .; git commit -qm lib)
		git init -q; for name in in out; do git -c protocol.file.allow=always submodule -q add ../lib $name; done
		git commit -qm first; git submodule -q deinit out`)
	s.want("git -C in show HEAD:code", "code")
	s.run("cd in; " + readAllObjects + "; export GIT_DIR=../.git/modules/out; " + readAllObjects)
	s.wantBlocked("git -C in show HEAD:.env", "reading git's objects, which may hold hidden files")
}

func TestAProjectInASubfolderSeesNoneOfTheRest(t *testing.T) {
	s := newSite(t, "mkdir app; echo mine > app/f; echo SECRET > sibling; git init -q; git add .; git commit -qm first")
	s.snapshot.Workspace += "/app"
	s.profile.Root = s.snapshot.Workspace
	s.want("git status --porcelain; git show HEAD:./f", "mine")
	s.run("cat ../sibling; " + readAllObjects)
}

func TestAWorktreeSeesItsRepositoryAndNotTheCheckout(t *testing.T) {
	s := newSite(t, "git init -q; git add .; git commit -qm first; git worktree add -q ../tree; echo SECRET > uncommitted")
	s.profile.Root = s.top + "/tree"
	s.want("echo changed > a.txt; git status --porcelain", "M a.txt")
	s.run("cat ../project/uncommitted")
	s.wantBlocked("echo x > ../project/a.txt", "writing "+s.top+"/project/a.txt")
	s.wantBlocked("git add a.txt", "writing "+s.top+"/project/.git/worktrees/tree/index.lock")
	s.wantFile("a.txt", "open\n")
}
