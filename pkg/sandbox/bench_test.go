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
