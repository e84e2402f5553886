package changes_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestASessionsChangesAreAppliedByItsID(t *testing.T) { applyASessionsChanges(t, newProject(t)) }

func applyASessionsChanges(t *testing.T, s *site.Site) {
	delegate := func(label, order string) scripted.Reply {
		return scripted.Use("agent", object{"description": label, "prompt": order, "isolation": "worktree", "run_in_background": false})
	}
	s.Model.On("delegate", delegate("kept", "write a.txt one"), delegate("dropped", "write b.txt two"), scripted.Say("delegated"))
	var chat struct{ SessionID string }
	s.Run("chat", "-p", "delegate", "--json", "--allow", "agent(general-purpose)").Want(0).Decode(&chat)

	s.Run("diff", chat.SessionID, "kept").Want(0, `\+one`)
	s.Run("discard", chat.SessionID, "dropped").Want(0)
	s.Run("apply", chat.SessionID, "--test", "test -f a.txt", "--commit").Want(0, "Applied 1 change")
	equal(t, "committed", s.Git("show", "--format=", "--name-only"), "a.txt")
	equal(t, "states", states(s, chat.SessionID), map[string]string{"kept": "applied", "dropped": "discarded"})
	wantNothingLeft(t, s)
}
