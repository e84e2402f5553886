package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

var errChangedSinceApproval = errors.New("the file changed while this call waited for approval, so it would no longer " +
	"do what was approved; nothing was written, so read the file and call again")

// fileChange is a call of edit or write_file. It shows what it would do to the file on the disk, and does just that.
type fileChange struct {
	env    *Env
	target place
	tool   string
	// verb starts the summary of a change to a file that exists.
	verb   string
	create bool
	// apply gives the file's new text, and what to tell the model.
	apply func(old string, exists bool) (text, outcome string, err error)
	// request describes the call without the file's text, for when no diff can be shown.
	request func() string
}

func (c fileChange) call() *Call {
	action := c.target.action(c.tool, agentv1.ActionKind_ACTION_KIND_EDIT)
	// A diff quotes the file to all who can watch, so it is made only of a file that may be read unasked.
	readable := c.env.Policy.Decide(c.target.action(rules.ToolRead, agentv1.ActionKind_ACTION_KIND_READ)).Verdict == rules.Allow
	var shown *preview
	if readable {
		shown, action.Detail = c.preview()
	} else {
		action.Detail = c.withoutDiff("What is in the file now is not shown, as the rules do not let it be read unasked.")
	}
	asks := func() bool { return c.env.Policy.Decide(action).Verdict == rules.Ask }
	askedAtFirst := asks() // the answer may add a rule that allows it

	return &Call{Action: action, Run: func(ctx context.Context) (Result, error) {
		var outcome, detail string
		err := rewrite(ctx, c.target, c.create, func(old string, exists bool) (text string, err error) {
			if text, outcome, err = c.apply(old, exists); err != nil || !readable {
				return text, err
			}
			if shown != nil && shown.old == old && shown.existed == exists {
				detail = shown.diff.json()
				return text, nil
			}
			diff := c.diff(old, text, exists)
			if shown != nil && !shown.diff.sameChange(diff) && (askedAtFirst || asks()) {
				return "", errChangedSinceApproval
			}
			detail = diff.json()
			return text, nil
		})
		if err == nil {
			err = worktree.NoteWritten(c.env.Policy.StateDir(), c.target.real)
		}
		result, failure := resultOf(outcome, err)
		if err == nil {
			result.DetailJSON = detail
		}
		return result, failure
	}}
}

// preview is the diff that a call was judged by, with the file that it was made from.
type preview struct {
	old     string
	existed bool
	diff    FileDiff
}

// preview also gives the text for an approval. There is no diff for a change that would fail now.
func (c fileChange) preview() (*preview, string) {
	old, exists, err := c.read()
	var text string
	if err == nil {
		text, _, err = c.apply(old, exists)
	}
	if err != nil {
		return nil, c.withoutDiff(fmt.Sprintf("As the file is now, this will fail: %v.", err))
	}
	shown := &preview{old: old, existed: exists, diff: c.diff(old, text, exists)}
	if shown.diff.tooLong() {
		return shown, c.withoutDiff(shown.diff.Summary + " The diff is too long to show.")
	}
	return shown, shown.diff.String()
}

func (c fileChange) read() (text string, exists bool, err error) {
	raw, _, err := readForRewrite(c.target)
	if c.create && errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return plaintext.Decode(raw), true, err
}

func (c fileChange) diff(old, text string, exists bool) FileDiff {
	return diffFile(c.verb, Summary(c.target.String()), old, text, exists)
}

func (c fileChange) withoutDiff(why string) string {
	return plaintext.Storable(why + "\n" + c.request())
}
