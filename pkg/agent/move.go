package agent

import (
	"slices"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// MoveTranscript makes a transcript's paths lead into the project's present folder. Its requests keep their digests.
//
// Each reply names the folders that it was given in. first is the project's folder for the replies from before they did.
func MoveTranscript(transcript []*agentv1.Message, first, present string) []*agentv1.Message {
	namesFolders := func(m *agentv1.Message) bool { return len(m.GetRequest().GetFolders()) > 0 }
	from := folders{first}
	if i := slices.IndexFunc(transcript, isModelReply); i >= 0 && namesFolders(transcript[i]) {
		from = transcript[i].Request.Folders
	}
	moved := make([]*agentv1.Message, len(transcript))
	for i, m := range transcript {
		if namesFolders(m) {
			from = m.Request.Folders
		}
		to := append(slices.Clone(from[:len(from)-1]), present)
		if moved[i] = from.moveMessage(m, to); namesFolders(m) {
			moved[i].Request.Folders = to
		}
	}
	return moved
}
