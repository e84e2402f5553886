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

// sessionPicker is the command /resume.
type sessionPicker struct {
	session  *session
	composer *composer
	exit     *exit
	log      *transcript
	// others are the sessions on offer.
	others []*sessionv1.SessionSummary
}

// resume takes an id or words of a name. Unless they fit just one session, it opens the menu on those that they fit.
func (p *sessionPicker) resume(wanted string) {
	request := &sessionv1.ListSessionsRequest{Cwd: p.session.workspace, SkipBlank: true, Query: wanted, Size: offeredSessions}
	ask(p.session.outbox, p.session.client.ListSessions, request, func(listed *sessionv1.ListSessionsResponse) {
		p.others = slices.DeleteFunc(listed.GetSessions(), func(s *sessionv1.SessionSummary) bool { return s.SessionId == p.session.id })
		switch {
		case listed == nil:
		case len(p.others) == 0:
			p.log.note("This project has no other such session.")
		case len(p.others) == 1 && wanted != "":
			p.exit.switchTo(Next{Again: true, SessionID: p.others[0].SessionId})
		case p.composer.input.empty():
			p.composer.input.insert("/resume ")
			p.composer.menu = menu{}
		}
	})
}

// choices are the sessions on offer whose id or name holds the word.
func (p *sessionPicker) choices(word string) (choices []choice) {
	for _, s := range p.others {
		if strings.HasPrefix(s.SessionId, word) || strings.Contains(strings.ToLower(s.DisplayName), strings.ToLower(word)) {
			when := s.UpdatedAt.AsTime().Local().Format("2006-01-02 15:04")
			choices = append(choices, choice{text: s.SessionId[:shortID], description: when + "  " + report.Clip(s.DisplayName, 100)})
		}
	}
	return choices
}
