package chatui

import (
	"slices"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/report"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	// offeredSessions is how many of the latest sessions /resume offers and searches.
	offeredSessions = 500
	shortID         = 8
)

// resume takes an id or words of a name. Unless they fit just one session, it opens the menu on those that they fit.
func (c *chat) resume(wanted string) {
	request := &sessionv1.ListSessionsRequest{Cwd: c.workspace, SkipBlank: true, Query: wanted, Size: offeredSessions}
	ask(c, c.sessions.ListSessions, request, func(listed *sessionv1.ListSessionsResponse) {
		c.others = slices.DeleteFunc(listed.GetSessions(), func(s *sessionv1.SessionSummary) bool { return s.SessionId == c.SessionID })
		switch {
		case listed == nil:
		case len(c.others) == 0:
			c.log.note("This project has no other such session.")
		case len(c.others) == 1 && wanted != "":
			c.switchTo(Next{Again: true, SessionID: c.others[0].SessionId})
		case c.input.empty():
			c.input.insert("/resume ")
			c.menu = menu{}
		}
	})
}

// sessionChoices are the sessions on offer whose id or name holds the word.
func (c *chat) sessionChoices(word string) (choices []choice) {
	for _, s := range c.others {
		if strings.HasPrefix(s.SessionId, word) || strings.Contains(strings.ToLower(s.DisplayName), strings.ToLower(word)) {
			when := s.UpdatedAt.AsTime().Local().Format("2006-01-02 15:04")
			choices = append(choices, choice{text: s.SessionId[:shortID], description: when + "  " + report.Clip(s.DisplayName, 100)})
		}
	}
	return choices
}

// switchTo leaves for another session, unless that would stop background work.
func (c *chat) switchTo(next Next) {
	if c.wouldStopWork() {
		c.log.note("Background work is running. Wait for it, or /stop ends it.")
		return
	}
	c.leaving, c.after = true, next
}
