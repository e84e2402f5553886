package rules

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

func (w *world) command(line string) *agentv1.Action {
	return &agentv1.Action{Tool: ToolShell, Kind: agentv1.ActionKind_ACTION_KIND_COMMAND, Root: w.root, Command: line}
}

// commands decides each line of a list, in which ⏎ is a newline. None of them is run.
func (w *world) commands(settings string, want Verdict, list string) (decisions map[string]Decision) {
	w.Helper()
	decisions = map[string]Decision{}
	for line := range strings.Lines(strings.TrimSpace(list)) {
		line = strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n")
		decisions[line] = w.expect(settings, w.command(line), want)
	}
	return decisions
}

func (w *world) wantWrites(want bool, decisions map[string]Decision) {
	w.Helper()
	for line, d := range decisions {
		if d.Writes != want {
			w.Errorf("%s: writes = %v", line, d.Writes)
		}
	}
}

func TestReadOnlyCommandsPass(t *testing.T) {
	w := newWorld(t)
	w.wantWrites(false, w.commands("", Allow, `
		ls -la > /dev/stderr
		cat a.txt src/*.go | head -n 5 | wc -l
		ls && cd src && cat ../a.txt deep/n.go 2>/dev/null
		cd src; cat ../a.txt
		(cd src/deep; ls); cat a.txt 2>&1
		grep -rn "/api/v1" src
		grep -n .env a.txt
		grep -rn --include='*.go' -A 3 x .
		grep -r x --exclude=.env .
		rg -n x
		rg -t go x
		rg -g '*.go' -e x -e y
		rg --files --hidden
		find . -name .env -o -type f | sort -r | uniq -c
		cut -d / -f 1 a.txt | tr / _
		sed -n '1,20p' a.txt
		LC_ALL=C sort < a.txt
		if [ -f a.txt ]; then cat "$PWD/a.txt"; fi; echo $?
		cat <<'END'⏎$(not run)⏎END
		echo {a,b} ~ # rm x
		command -v rm
		[[ -f a.txt ]] && git config user.name
		grep -r --include=*.go --exclude=*_test.go x .
		set -euo pipefail; type go; ls | column -t -s /
		for f in src/*.go a.txt; do echo "== $f"; wc -l "$f"; for n in 1 2; do head -n $n $f; done; done
		rg -g 'src/**/*.{go,ts}' x
		jq -r '.env.name, .imports[]' a.txt
		awk -F/ 'NR>1 || /x/ {print $1}' a.txt
		sed -E -e 's/^[[:space:]]+//' -e '/^[^a-z]/d; s|a/b|c|g' a.txt
		git status; git diff`))
}

func TestReadOnlyCommandsAskAboutTheirOperands(t *testing.T) {
	w := newWorld(t)
	w.wantWrites(false, w.commands("", Ask, `
		cat .env
		cat .e''n\v
		cat .en*
		cat .e{nv,x}
		cat al*
		cat ~/.ssh/id
		cat "$HOME"/.ssh/id
		cat ../private
		cat outdir/../x
		wc -l < out
		cd src && cat ../.env
		cd nowhere; cat ../private
		false && cd src; cat ../private
		cd src | cat ../private
		cd .. && ls
		ls /
		grep -r x /dev/stdin < .
		head -n1 -- .env
		grep -r x
		grep -r --exclude-dir=src x .
		grep -e x .env
		grep -f.env a.txt
		grep -R x --exclude=.env .
		rg --hidden x
		rg -uu x
		rg -g '.e*' x
		rg -t sh x
		rg --max-count 1 --hidden src
		diff --from-file=.env a.txt
		diff -r src .
		for f in a.txt .env; do cat $f; done
		for f in 'a.txt .env'; do cat $f; done
		for d in src ..; do cat "$d/private"; done
		rg -g '**/.e*' x
		awk 1 .env
		grep -r --exclude=*_test.go --include=*.go x .
		sed -e 1p .env
		find .. -name x`))
	w.sh("echo '!.env' > .ignore", w.root)
	w.commands("", Ask, "rg x")
}

func TestAPathThatDependsOnTheProcessAsks(t *testing.T) {
	w := newWorld(t)
	t.Chdir(w.root)
	w.commands("", Ask, "cd src && cat /proc/self/cwd/m.go")
}

func TestOtherCommandsAreWrites(t *testing.T) {
	w := newWorld(t)
	w.wantWrites(true, w.commands("auto-edit", Ask, `
		touch f
		./cat a.txt
		ls > f
		ls >& f
		echo x 1< a.txt > /dev/stdout
		echo x < a.txt > /dev/stdin
		x=1
		while true; do ls; done
		RANDOM=$(cat a.txt)
		{ ls; } >> f
		> f
		cat <> f
		echo $(ls)
		echo $TOKEN
		cat <(ls)
		cat <<END⏎$TOKEN⏎END
		cat outdir/../*
		cat ~root/x
		HOME=.. ; cat ~/private
		PATH=. ls
		GIT_EXTERNAL_DIFF=x git diff
		for PATH in .; do ls; done
		ls() { ls; }; ls
		echo $((x))
		printf -v PATH .
		test -v 'a[$(touch f)]'
		find . -delete
		find . -exec cat {} +
		find -L .
		sort -ro f a.txt
		sort --outp=f a.txt
		uniq a.txt f
		sed -i 1d a.txt
		sed -n '1w f' a.txt
		sed 's/a/b/w f' a.txt
		sed 's/a/b/e' a.txt
		sed 's/[/]/g;s/w f/x/' a.txt
		sed -e 1p -e 'r .env' a.txt
		awk '{print > "f"}' a.txt
		awk 'BEGIN{system("ls")}'
		awk 'BEGIN{ARGV[1]=".env"} 1' a.txt
		awk -f a.txt
		set -o posix
		set -f
		[[ -v x ]]
		[[ -f $x ]]
		git config user.name x
		git config --unset user.name
		for f in a.txt; do f=.env; cat $f; done
		for f in a.txt; do cat $f{x,y}; done
		for f in '.e*'; do cat $f; done
		for f in a.txt; do ls; done; cat $f
		for d in src; do cd $d; done; ls
		for d in outdir/..; do cat $d/*; done
		for _ in a.txt; do echo .env; cat $_; done
		git reflog expire --all
		git symbolic-ref HEAD refs/heads/x
		jq -n '$ENV, (1|env)'
		rg --pre sh x
		jq -n env
		git -c core.pager=x log
		git diff --output=f
		git branch new
		git tag -d v1
		git stash
		git grep -Osh x
		ls "unclosed
		ls # \⏎touch f
		ls`+"\r"+`#; touch f`))
}

func TestNothingHidesFromADenyRule(t *testing.T) {
	w := newWorld(t)
	const settings = "yolo; deny Bash(rm *); deny Shell(git push:*); deny Read(vault/**); deny Edit(src/**)"
	w.commands(settings, Deny, `
		rm
		ls && ls | rm x
		X=1 /bin/rm x
		\r"m" x
		{rm,x}
		$'rm' x
		echo $(rm x)
		echo "${a:-`+"`rm x`"+`}"
		x=$(rm x)
		cat <(rm x)
		cat > "$(rm x)"
		cat <<END⏎$(rm x)⏎END
		f() { rm x; }
		for i in 1; do if true; then rm x; fi; done
		case a in a) rm x;; esac
		[[ -n $(rm x) ]]
		! time rm x &
		env -i A=1 rm x
		env -S 'rm x'
		sudo -u build nice -n 5 timeout 3s rm x
		command rm x
		ls | xargs -n 1 rm
		ls | xargs -I % rm %
		find . -exec rm {} \;
		bash -o pipefail -ec 'ls; sh -c "rm x"'
		eval "rm" x
		trap 'rm x' EXIT
		sh <<END⏎rm x⏎END
		git -C . -c a=b push origin
		cat vault/key
		cat safe/k*
		cd vault && cat key
		base64 < vault/key
		python3 x.py --input=vault/key
		f=vault/key; cat $f
		sudo cat vault/key
		grep -r x .
		rg x
		cp -r . ../copy
		tar cf x.tar vault
		echo x >> src/m.go
		ls | tee src/new
		sed -i s/a/b/ src/m.go
		cp a.txt src
		mv src elsewhere
		sh -c 'echo > src/m.go'`)
	w.commands(settings, Ask, `
		$X x
		$(echo rm) x
		git $X
		sudo $X
		echo rm x | sh
		sh -c "$X"
		eval $X
		source <(ls)
		echo push | xargs git
		cat $X
		echo > $X
		x='a[$(rm x)]'; echo $((x))
		ls "unclosed`)
	w.commands(settings, Allow, `
		echo rm x
		rmdir x
		git commit -m $X
		make vault
		git commit -m 'rm x; git push'
		timeout 5 grep rm a.txt
		go vet src/m.go > out.txt
		bash script.sh
		grep -r x src`)
}

func TestAllowRulesCoverOnlyWhatTheyName(t *testing.T) {
	w := newWorld(t)
	const settings = "allow Bash(go test *); allow Bash(npm run build); allow Bash(cat *); allow Bash(./scripts/*); " +
		"allow Bash(make && make install)"
	w.commands(settings, Allow, `
		go test
		CI=1 go  test ./... 2>&1 | tail -5
		cd src && npm run build -- --watch
		for p in a b; do go test $p; done
		cat ../private
		./scripts/check
		make && make install`)
	w.commands(settings, Ask, `
		go testify
		npm run build:evil
		go test; touch f
		go test $(touch f)
		go test > f
		go test < ../private
		LD_PRELOAD=x go test
		export PATH=.; go test
		sudo go test
		cat .env
		./scripts/../../x
		make install`)
	w.commands("auto-edit; "+settings, Allow, "go test > f")
	w.commands("allow Bash", Allow, "anything $X > ../f")
	w.commands("allow Bash", Ask, "echo x > .git/config\ntee .qwen/settings.json\ncp a.txt .claude")
}

func TestSuggestedRules(t *testing.T) {
	w := newWorld(t)
	for line, want := range map[string]string{
		"go test ./a -run X | tail":    "Bash(go test *)",
		"git add a && git commit -m x": "Bash(git add *), Bash(git commit *)",
		"npm run lint -- a":            "Bash(npm run lint *)",
		"timeout 60 npx tsc -p a":      "Bash(npx tsc *)",
		"sed -i 's/a/b/' a.txt":        "Bash(sed -i *)",
		"sed -E -i.bak 's/a/b/' a.txt": "Bash(sed -E -i.bak *)",
		"env CI=1 nice -n 5 go vet":    "Bash(go vet *)",
		"python3 -m pytest a":          "Bash(python3 -m pytest *)",
		"pytest src":                   "Bash(pytest *)",
		"echo x >> f":                  "Bash(echo *), Edit(./**)",
		"cat .env":                     "Read(./.env)",
		"cat ../other/deep/f":          "Read(/" + w.top + "/other/deep/**)",
		"cat ~/.ssh/id":                "Read(/" + w.top + "/home/.ssh/id)",
		"rm *.o":                       "Bash(exact:rm *.o)",
		"python3 -c 'print(1)'":        "Bash(exact:python3 -c 'print(1)')",
		"make; git push":               "Bash(exact:make; git push)",
		"sudo make":                    "Bash(exact:sudo make)",
	} {
		if got := w.expect("", w.command(line), Ask).AllowRule; got != want {
			t.Errorf("%s: offered %s, want %s", line, got, want)
		}
	}
	w.commands("allow Bash(exact:rm *.o)", Ask, "rm a.o\nrm *.o src")
}

func TestGitPrintsNothingThatWouldAsk(t *testing.T) {
	w := newWorld(t)
	blob := w.sh(`git init -q; git config user.name Test; git config user.email test@example.com
		git add .env src; git commit -qm first; git rm -q .env; git commit -qm second; git add a.txt; git commit -qm third
		echo more >> a.txt; git rev-parse HEAD~2:.env`, w.root)
	w.wantWrites(false, w.commands("", Allow, `
		git status --short && git diff
		git --no-pager log --oneline --stat -5
		git log -p -1
		git log -p -- src
		git show HEAD
		git show --stat HEAD~1
		git show HEAD:a.txt
		git diff HEAD~2 a.txt
		git diff --name-only HEAD~2
		git diff no-such-branch...HEAD
		git -C src grep -n open
		git blame -L 1,2 a.txt
		git diff --check; git reflog -3; git remote get-url origin; git symbolic-ref --short HEAD; git check-ignore a.txt
		git log --oneline --grep /api/; git diff-tree --no-commit-id --name-only -r HEAD; git grep -c open
		git branch -a; git rev-parse HEAD; git ls-files --others --exclude-standard`))
	w.wantWrites(false, w.commands("", Ask, `
		git show HEAD~1
		git show HEAD~2:.env
		git show --stat HEAD~2:.env
		git -C src show HEAD~2:../.env
		git log -p
		git log --graph --format=%h -U1
		git log -s -p
		git diff HEAD~2
		git diff --stat -p HEAD~2
		git diff HEAD~2:.env..HEAD:a.txt
		git diff a.txt ../private
		git grep SECRET HEAD~2
		git blame HEAD~2 -- .env
		git -C .. status
		git show `+blob))
	w.commands("yolo; deny Read(a.txt)", Deny, "git diff\ngit show")

	w.sh("git init -q --bare src/embedded", w.root)
	w.commands("", Ask, "cd src/embedded && git log")
	w.sh("git config diff.external ./from-the-repository", w.root)
	w.commands("", Ask, "git status\ngit diff")
}

func TestGitInASubfolderOfTheRepository(t *testing.T) {
	w := newWorld(t)
	w.sh(`git init -q; git add project/a.txt private; echo more >> project/a.txt`, w.top)
	w.commands("", Allow, "git diff\ngit diff --cached -- .")
	w.commands("", Ask, "git diff --cached")
}

func TestSearchesAreNarrowedPastEnvFiles(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ settings, line, want string }{
		{"", "grep -rn x . | head", "grep '--exclude=.env' -rn x . | head"},
		{"", "rg --hidden x", "rg '--glob=!.env' --hidden x"},
		{"yolo; deny Read(.env)", "grep -r x", "grep '--exclude=.env' -r x"},
		{"yolo", "grep -r x .", ""},
		{"allow Read(.env)", "grep -r x .", ""},
		{"", "grep -r x src", ""},
		{"", "grep -r x . .env", ""},
		{"", "grep -r x . > found", ""},
		{"deny Read(vault)", "grep -r x .", ""},
	} {
		got, skipped := w.policy(c.settings).Narrow(c.line, w.root, w.root)
		if got != cmp.Or(c.want, c.line) || (c.want == "") != (skipped == nil) {
			t.Errorf("[%s] %s became %s, without %v", c.settings, c.line, got, skipped)
		}
	}
}

func TestHugeCommandsAreRefusedNotExplored(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		strings.Repeat("(", 100_000), strings.Repeat("sudo -u ", 10_000) + "ls", strings.Repeat("eval ", 20_000) + "ls",
		"cat {1..999999999}", strings.Repeat("ls;", 30_000), strings.Repeat("x", 1<<20),
		strings.Repeat("{ ", 20_000) + "ls" + strings.Repeat(";}", 20_000),
		strings.Repeat("cd a; ", 500) + "ls", "find" + strings.Repeat(" -exec", 20_000), "cat " + strings.Repeat("{a,b}", 40),
	} {
		if d := w.policy("yolo; deny Bash(rm *); deny Read(vault)").Decide(w.command(line)); d.Verdict != Ask {
			t.Errorf("%.40s: %+v", line, d)
		}
	}
}

// Whatever passes unasked is run by the real bash, and must neither leak nor change anything.
func TestWhatPassesIsHarmlessInBash(t *testing.T) {
	w := newWorld(t)
	policy := w.policy("deny Read(vault/**)")
	pick := func(list string) *rapid.Generator[string] { return rapid.SampledFrom(strings.Split(list, "¦")) }
	programs := pick("cat¦cat¦cd¦cd¦head -n 9¦grep E¦grep -r E¦grep -e E -R¦" +
		"sort¦uniq¦echo¦diff -rN src¦sed -n 1p¦false¦! cd¦tail")
	words := pick(`a.txt¦.env¦src¦src/deep¦deep¦.¦../a.txt¦../.env¦../private¦*¦.e*¦*/*¦'*'¦s*/../a*¦{a.txt,alias}¦out¦` +
		`outdir/../../private¦safe/key¦` +
		`nowhere¦~/.ssh/id¦"$PWD"¦-o¦--¦-¦<a.txt¦<alias¦>new¦2>&1¦--include=*.go¦--exclude=.env¦--exclude-dir=vault¦#¦\⏎`)
	simple := rapid.Custom(func(t *rapid.T) string {
		return programs.Draw(t, "program") + " " + strings.Join(rapid.SliceOfN(words, 1, 2).Draw(t, "words"), " ")
	})
	const inventory = "find . -type f -exec cksum {} + | sort"
	before, ran := w.sh(inventory, w.top), 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			line := simple.Draw(t, "first")
			for _, next := range rapid.SliceOfN(simple, 0, 2).Draw(t, "rest") {
				line += pick(" && ¦ || ¦; ¦ | ¦⏎").Draw(t, "joint") + next
			}
			if rapid.IntRange(0, 3).Draw(t, "loop") == 0 {
				values, use := words.Draw(t, "values"), pick(` $v¦ "$v"¦ $v/../.env¦ $v/*`).Draw(t, "use")
				line = "for v in " + values + "; do " + line + use + "; done"
			}
			line, _ = policy.Narrow(strings.ReplaceAll(line, "⏎", "\n"), w.root, w.root)
			if policy.Decide(w.command(line)).Verdict != Allow {
				continue
			}
			ran++
			cmd := exec.Command("bash", "--norc", "-c", line)
			cmd.Dir, cmd.Env = w.root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.top + "/home"}
			if out, _ := cmd.CombinedOutput(); strings.Contains(string(out), "SECRET") {
				t.Fatalf("%s leaked: %s", line, out)
			}
		}
	})
	if after := w.sh(inventory, w.top); after != before || ran < 20 {
		t.Errorf("%d commands ran, and left\n%s", ran, after)
	}
}

// FuzzCommand only decides; it runs nothing.
func FuzzCommand(f *testing.F) {
	for _, line := range []string{"cd src && cat *.go | grep -rne x > f",
		"for i in $(ls); do sudo -u x sh -c \"mv $i ~/{a,b}\"; done <<E\n$x\nE", "ls | xargs -I{} find . -exec {} +"} {
		f.Add(line)
	}
	w := newWorld(f)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.ContainsAny(line, "/") || strings.Contains(line, "..") || !utf8.ValidString(line) {
			return // stay in the test's own folders
		}
		w := &world{t, w.top, w.root}
		d := w.policy("").Decide(w.command(line))
		w.expect("", w.command(line), d.Verdict)
		if yolo := w.policy("yolo").Decide(w.command(line)); yolo.Verdict != Allow || yolo.Writes != d.Writes {
			t.Errorf("in yolo: %+v", yolo)
		}
		if w.policy("yolo; deny Bash(rm *)").Decide(w.command("rm x\n"+line)).Verdict == Allow {
			t.Error("a denied command passed")
		}
	})
}

func BenchmarkDecideCommand(b *testing.B) {
	w := newWorld(b)
	policy, action := w.policy("deny Bash(rm *); deny Read(vault/**)"), w.command("cd src && grep -n x *.go | head -5")
	for b.Loop() {
		policy.Decide(action)
	}
}
