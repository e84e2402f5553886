package replies

import (
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Offers collects the replies that an imported run offers to later ones. The zero value is ready to use.
type Offers struct {
	Replies []journal.Reply
	// votes has the records whose replies are sound.
	votes map[int64]int32
}

// Add takes the parts of an export, in which the history comes before the transcripts.
func (o *Offers) Add(part *journalv1.ExportPart) {
	if record := part.GetHistory().GetRecord(); record != nil {
		if o.votes == nil {
			o.votes = map[int64]int32{}
		}
		state := record.GetState()
		didNotFail := state == journalv1.RecordState_RECORD_STATE_FINISHED || state == journalv1.RecordState_RECORD_STATE_OPEN
		if delete(o.votes, record.GetId()); didNotFail && record.GetDoubt() == "" {
			o.votes[record.GetId()] = record.GetVote()
		}
	}
	request := part.GetMessage().GetRequest()
	if vote, sound := o.votes[part.GetRecord()]; sound && request.GetModel() != nil {
		o.Replies = append(o.Replies, journal.Reply{Key: keyOf(request, vote), Record: part.GetRecord()})
	}
}
