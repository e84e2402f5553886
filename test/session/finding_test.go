package session_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func (r *rig) names(request *sessionv1.ListSessionsRequest) (names []string) {
	for request.Cwd = r.Project; ; {
		page := must(r.sessions.ListSessions(r.ctx, request))
		for _, session := range page.Sessions {
			names = append(names, session.DisplayName)
		}
		if request.Cursor = page.GetNextCursor(); request.Cursor == "" {
			return names
		}
	}
}

func TestSessionsAreRenamedAndSearchedAndBlankOnesLeftOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "{}")
	first := r.open("", "")
	first.say("Fix the Éclair parser")
	r.open("", "")
	onlyCommands := r.open("", "")
	onlyCommands.setMode("plan", false)
	onlyCommands.say("/cost")
	second := r.open("", "")
	second.say("write the docs")
	same(t, len(r.names(&sessionv1.ListSessionsRequest{})), 4)
	same(t, r.names(&sessionv1.ListSessionsRequest{SkipBlank: true, Size: 1}), []string{"write the docs", "Fix the Éclair parser"})
	same(t, r.names(&sessionv1.ListSessionsRequest{Query: "PARSER éclair"}), []string{"Fix the Éclair parser"})
	same(t, r.names(&sessionv1.ListSessionsRequest{Query: second.id[:8]}), []string{"write the docs"})

	must(r.sessions.CloseSession(r.ctx, &sessionv1.CloseSessionRequest{SessionId: first.id}))
	_, err := r.sessions.UpdateSession(r.ctx, &sessionv1.UpdateSessionRequest{SessionId: first.id, DisplayName: new(" \n")})
	r.wantError(err, codes.InvalidArgument, "")
	must(r.sessions.UpdateSession(r.ctx, &sessionv1.UpdateSessionRequest{SessionId: first.id, DisplayName: new("50%\n done")}))
	second.say("/rename Manual")
	r.restart()
	same(t, r.names(&sessionv1.ListSessionsRequest{Query: "%"}), []string{"50% done"})
	same(t, r.names(&sessionv1.ListSessionsRequest{Query: "manual"}), []string{"Manual"})
}
