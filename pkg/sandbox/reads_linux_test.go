package sandbox_test

import (
	"bytes"
	"fmt"
	"testing"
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

func TestACommandIsStoppedWhenAHiddenFileComesWithinItsReach(t *testing.T) {
	for name, c := range map[string]struct {
		change  string
		stopped bool
	}{
		"made":           {"echo SECRET > .env.local", true},
		"renamed over":   {"echo SECRET > draft; mv draft .env", true},
		"made again":     {"rm .env; echo SECRET > .env", true},
		"edited":         {"echo SECRET >> .env; touch enough", false},
		"removed":        {"rm .env; touch enough", false},
		"a pipe instead": {"mkfifo pipe; touch enough", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "echo SECRET > .env")
			process := s.start("touch started; until test -e enough; do sleep 0.01; done", &bytes.Buffer{})
			s.outside("until test -e started; do sleep 0.01; done; " + c.change)
			if process.Wait(); (process.Err() != nil) != c.stopped {
				t.Errorf("got %v, want it stopped: %t", process.Err(), c.stopped)
			}
		})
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
	s.want("test ! -e /etc/shadow", "")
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
		"tracked":          "echo SECRET > .env; git add .env; git commit -qm env",
		"packed":           "echo SECRET > .env; git add .env; git commit -qm env; git gc -q",
		"removed":          "mkdir vault; echo SECRET > vault/key; git add vault; git commit -qm key; git rm -qr vault; git commit -qm gone",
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
