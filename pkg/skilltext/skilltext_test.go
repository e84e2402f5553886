package skilltext_test

import (
	"os/exec"
	"testing"

	"github.com/skein/skein/pkg/skilltext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestArgumentsAndCommandsTakeTheirPlaces(t *testing.T) {
	for _, c := range []struct{ body, args, want string }{
		{"$0|$1|$ARGUMENTS[2]|$3", `a "b c" don't`, "a|b c|don't|$3"},
		{"Fix $ARGUMENTS.", "it  all", "Fix it  all."},
		{"$who, $what, $whole", "me", "me, , $whole"},
		{`It costs \$0, in $HOME.`, "x", "It costs $0, in $HOME.\n\nArguments: x"},
		{"awk '{print $1}'", "", "awk '{print $1}'"},
		{"Now: !`git log $0` but no!`x`", "main", "Now: <git log main> but no!`x`"},
		{"a\n```!\npwd\nls\n```\nb", "", "a\n<pwd\nls>\nb"},
		{"Say $ARGUMENTS", "!`touch x` $0", "Say !`touch x` $0"},
	} {
		skill := &configv1.Skill{Body: c.body, ArgumentNames: []string{"who", "what"}}
		if got := skilltext.Expand(skill, c.args, func(command string) string { return "<" + command + ">" }); got != c.want {
			t.Errorf("%q with %q gave %q, want %q", c.body, c.args, got, c.want)
		}
	}
}

func TestAnArgumentStaysTextInACommand(t *testing.T) {
	run := func(command string) string {
		output, err := exec.CommandContext(t.Context(), "bash", "-c", command).Output()
		if err != nil {
			t.Errorf("%s: %v", command, err)
		}
		return string(output)
	}
	for _, body := range []string{"!`printf %s $0`", "!`printf %s \"$0\"`", "!`printf %s '$ARGUMENTS'`"} {
		for _, arg := range []string{"a;pwd", "$(pwd)", "`pwd`", `it's`, `a"b\`, "*"} {
			if got := skilltext.Expand(&configv1.Skill{Body: body}, arg, run); got != arg {
				t.Errorf("%s with %s gave %s", body, arg, got)
			}
		}
	}
}
