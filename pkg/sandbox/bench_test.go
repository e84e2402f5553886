package sandbox_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
)

// The difference between confined and outside is what the sandbox adds. first is a run's first command, which walks the project.
func BenchmarkCommand(b *testing.B) {
	for _, folders := range []int{10, 10_000} {
		s := newSite(b, "git init -q; echo SECRET > .env")
		s.snapshot.HomeDir, s.snapshot.CommandEnv = os.Getenv("HOME"), os.Environ()
		for i := range folders {
			dir := fmt.Sprintf("%s/%d/%d", s.profile.Root, i/100, i)
			s.must(os.MkdirAll(dir, 0o777))
			for j := range 10 {
				s.must(os.WriteFile(fmt.Sprint(dir, "/", j), nil, 0o666))
			}
		}
		s.outside("git add [0-9]*")
		s.profile.Policy = rules.New(s.snapshot)
		run := func(launcher *sandbox.Launcher, profile *sandbox.Profile) {
			command := sandbox.Command{Argv: []string{"bash", "-c", "true"}, Dir: s.profile.Root, Env: os.Environ(), Profile: profile}
			process, err := launcher.Start(b.Context(), command)
			if s.must(err); process.Wait() != 0 {
				b.Fatal("the command failed")
			}
		}
		size := fmt.Sprint(10*folders, "files/")
		b.Run(size+"first", func(b *testing.B) {
			for b.Loop() {
				launcher := sandbox.New(s.snapshot)
				run(launcher, &s.profile)
				launcher.Close()
			}
		})
		launcher := sandbox.New(s.snapshot)
		defer launcher.Close()
		run(launcher, &s.profile)
		for name, profile := range map[string]*sandbox.Profile{"outside": nil, "confined": &s.profile} {
			b.Run(size+name, func(b *testing.B) {
				// On a busy machine, the quickest is the figure that holds.
				quickest := time.Hour
				for b.Loop() {
					began := time.Now()
					run(launcher, profile)
					quickest = min(quickest, time.Since(began))
				}
				b.ReportMetric(quickest.Seconds()*1000, "quickest-ms")
			})
		}
	}
}

const workProject = `git init -q; mkdir -p tree test
	printf 'module example.com/work\n' > go.mod
	printf 'package main\nimport "net/http"\nfunc main() { http.ListenAndServe("", nil) }\n' > main.go
	echo '{"scripts": {"test": "node --test test/*.js"}}' > package.json
	for i in 1 2 3 4; do echo "require('node:test')('it', () => {})" > test/$i.js; done
	perl -e 'for $d (1..200) { mkdir "tree/$d"; for (1..100) { open F, ">tree/$d/$_"; print F "some text\n" x 400 } }'`

// BenchmarkWork runs everyday commands, with the user's own toolchains. grep reads 20,000 files of 4 KB, and tar and cp copy 1,000.
// For cold-cache the user's Go cache is empty, so only the first command of the run should compile.
func BenchmarkWork(b *testing.B) {
	s := newSite(b, workProject)
	emptyCache := b.TempDir()
	s.snapshot.HomeDir, s.snapshot.CommandEnv = os.Getenv("HOME"), append(os.Environ(), "GOWORK=off")
	for _, c := range [][2]string{
		{"go-build", "rm -f work; go build"}, {"npm-test", "npm test"}, {"grep", "! grep -r needle tree"},
		{"tar", "rm -rf out; mkdir out; tar c tree/1? | tar x -C out"}, {"cp", "rm -rf out; mkdir out; cp -rp tree/1? out"},
		{"cold-cache", "go build errors"},
	} {
		if c[0] == "cold-cache" {
			s.snapshot.CommandEnv = append(s.snapshot.CommandEnv, "GOCACHE="+emptyCache)
		}
		s.profile.Policy = rules.New(s.snapshot)
		launcher := sandbox.New(s.snapshot)
		defer launcher.Close()
		for _, profile := range []*sandbox.Profile{&s.profile, nil} {
			command := sandbox.Command{
				Argv: []string{"bash", "-c", c[1]}, Dir: s.profile.Root, Env: s.snapshot.CommandEnv, Profile: profile,
			}
			run := func() time.Duration {
				began := time.Now()
				process, err := launcher.Start(b.Context(), command)
				if s.must(err); process.Wait() != 0 {
					b.Fatal(c[1], " failed")
				}
				return time.Since(began)
			}
			b.Run(fmt.Sprintf("%s/confined=%t", c[0], profile != nil), func(b *testing.B) {
				first, quickest := run(), time.Hour
				for b.Loop() {
					quickest = min(quickest, run())
				}
				b.ReportMetric(first.Seconds()*1000, "first-ms")
				b.ReportMetric(quickest.Seconds()*1000, "quickest-ms")
			})
		}
	}
}
