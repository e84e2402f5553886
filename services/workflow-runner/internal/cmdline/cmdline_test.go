package cmdline

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestInputsOf(t *testing.T) {
	for line, want := range map[string]Inputs{
		`echo "done" >> log.txt`:                      {},
		`mkdir -p out && cp -r ./src 'my out' <in`:    {Files: []string{"src", "my out", "in"}},
		`echo "$TARGET ${MODE:-x} $1 $PWD" > f`:       {Environment: []string{"$MODE", "$TARGET"}},
		`cat *.go`:                                    {AnyFile: true},
		`cat "$F"`:                                    {AnyFile: true, Environment: []string{"$F"}},
		`cd sub && cat f`:                             {AnyFile: true, Files: []string{"f"}},
		`CGO=0 go test ./... | tail`:                  {AnyFile: true, Environment: []string{"go"}},
		`timeout -k 1 5s env A=1 /opt/bin/cc x.c`:     {AnyFile: true, Environment: []string{"/opt/bin/cc"}},
		`echo $(node -v)`:                             {AnyFile: true, Environment: []string{"node"}},
		Quote([]string{"sh", "-ec", "cargo '$x' $Y"}): {AnyFile: true, Environment: []string{"$Y", "cargo", "sh"}},
		`echo "unclosed`:                              {AnyFile: true},
	} {
		if diff := cmp.Diff(want, InputsOf(line)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestWordsRead(t *testing.T) {
	for line, want := range map[string][]string{
		`echo /a >> /b; touch /c; tee -a /d; cp`: nil,
		`cp -r /from /to </in`:                   {"/from", "/in"},
		`env A=1 lint -q --config=~/rc "$X" src`: {"lint", "~/rc", "src"},
	} {
		if diff := cmp.Diff(want, WordsRead(line)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}
