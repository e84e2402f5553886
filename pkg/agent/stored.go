package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// A model's reply depends on its request alone, so a stored reply can stand in for a new one when the
// request is the same. No files are tracked: the reply's tool calls run again, and their results are
// in the next request. From the first request that differs, the model is asked.

// ReplySource is a Host that holds the replies of earlier runs.
type ReplySource interface {
	// Recall gives the transcript of an earlier agent that made the request. Failing that, it
	// may give that of a similar agent, with which the miss is explained.
	Recall(ctx context.Context, request *agentv1.RequestDigest) ([]*agentv1.Message, error)
}

// recording is an earlier agent's transcript, as far as the present agent has followed it.
type recording struct {
	messages []*agentv1.Message
	// next is the index after the last reply that was taken.
	next int
}

// newRecording works out the history's digest for replies that were stored without one.
func newRecording(messages []*agentv1.Message, present folders) *recording {
	lacksDigest := func(m *agentv1.Message) bool { return isModelReply(m) && m.Request == nil }
	if !slices.ContainsFunc(messages, lacksDigest) {
		return &recording{messages: messages}
	}
	messages = slices.Clone(messages)
	var log transcript
	digests := digester{folders: present}
	for i, m := range messages {
		if lacksDigest(m) {
			messages[i] = proto.CloneOf(m)
			messages[i].Request = &agentv1.RequestDigest{History: digests.history(log.messages()), Folders: present, Reply: replyDigest(m)}
		}
		log.add(messages[i])
	}
	return &recording{messages: messages}
}

// find gives the index of the first reply still ahead whose request passes a test, or -1.
func (r *recording) find(test func(*agentv1.RequestDigest) bool) int {
	i := slices.IndexFunc(r.messages[r.next:], func(m *agentv1.Message) bool { return m.Request != nil && test(m.Request) })
	if i < 0 {
		return -1
	}
	return r.next + i
}

func anyRequest(*agentv1.RequestDigest) bool { return true }

// sinceLastReply gives what came between the last reply that was taken and the next.
func (r *recording) sinceLastReply() []*agentv1.Message {
	if end := r.find(anyRequest); end >= 0 {
		return r.messages[r.next:end]
	}
	return r.messages[r.next:]
}

// lastFolders are those in which the last reply that was taken had been given.
func (r *recording) lastFolders() folders { return r.messages[r.next-1].Request.Folders }

// storedReplies has an agent follow a recording for as long as its requests are the same, and marks its own replies for later agents.
type storedReplies struct {
	// use is nil if no replies are offered.
	use    *agentv1.StoredReplies
	host   Host
	log    *transcript
	tools  toolbox
	append func(*agentv1.Message)

	digests digester
	// recording is nil if no stored reply can be taken any more. missCause then waits for the next reply.
	recording *recording
	missCause string
}

// following reports whether the agent's latest reply was a stored one.
func (s *storedReplies) following() bool { return s.recording != nil && s.recording.next > 0 }

// reuse appends the stored reply to a request, and returns it. With none, it ends the use of stored replies.
func (s *storedReplies) reuse(ctx context.Context, request *agentv1.RequestDigest) (*agentv1.Message, error) {
	if s.recording == nil {
		return nil, nil
	}
	same := func(stored *agentv1.RequestDigest) bool { return SameRequest(s.use, stored, request) }
	at := s.recording.find(same)
	if at < 0 {
		if restart := s.followRestart(); restart != nil {
			return restart, nil
		}
	}
	if source, ok := s.host.(ReplySource); at < 0 && ok && s.use.LookUp {
		messages, err := source.Recall(ctx, request)
		if err != nil {
			return nil, err
		}
		other := &recording{messages: messages}
		if at = other.find(same); at >= 0 || !s.following() {
			s.recording = other
		}
	}
	if at < 0 {
		miss := s.explainMiss(request)
		if s.use.Offline {
			return nil, miss
		}
		s.recording, s.missCause = nil, miss.Cause
		return nil, nil
	}

	// The script's budget holds for a reply from another run. A recheck's has been counted already.
	if meter, ok := s.host.(Meter); ok && !s.use.Recheck {
		if err := meter.Reserve(ctx, nil); err != nil {
			return nil, err
		}
	}
	stored := s.recording.messages[at]
	s.recording.next = at + 1
	reply := s.copyOfStored(stored)
	reply.Request, reply.Reused = request, cmp.Or(stored.Usage, stored.Reused, &agentv1.Usage{})
	// A recheck and a replay accept another model's reply, which must not pass for the present model's later.
	request.Model, request.Tools, request.Reply = stored.Request.Model, stored.Request.Tools, stored.Request.Reply
	s.append(reply)
	return reply, nil
}

// copyOfStored makes a message of the recording the present agent's own, at no cost.
func (s *storedReplies) copyOfStored(stored *agentv1.Message) *agentv1.Message {
	m := s.recording.lastFolders().moveMessage(stored, s.digests.folders)
	m.Time, m.Usage, m.MissCause = nil, nil, ""
	return m
}

// followRestart goes on as the recorded agent did when a resume told it to, if it had got just as far.
// It returns the last note that it appended, or nil.
func (s *storedReplies) followRestart() (last *agentv1.Message) {
	if !s.following() {
		return nil
	}
	var notes []*agentv1.Message
	for _, m := range s.recording.sinceLastReply() {
		if m.Role == agentv1.Role_ROLE_RESTART {
			notes = append(notes, s.copyOfStored(m))
		}
	}
	if len(notes) == 0 {
		return nil
	}
	history := s.digests.history(append(s.log.messages(), notes...))
	if s.recording.find(func(stored *agentv1.RequestDigest) bool { return slices.Equal(stored.History, history) }) < 0 {
		return nil
	}
	for _, last = range notes {
		s.append(last)
	}
	return last
}

// standingResult gives the recorded result of a call that is not to run again, or nil.
func (s *storedReplies) standingResult(call *agentv1.ToolCall) *agentv1.Message {
	if !s.following() {
		return nil
	}
	searches := call.Name == rules.ToolSearch
	beyondFiles := searches || call.Name == rules.ToolFetch || strings.HasPrefix(call.Name, rules.MCPPrefix)
	if stands := s.use.Recheck && beyondFiles || s.use.Replay && searches; !stands {
		return nil
	}
	for _, m := range s.recording.sinceLastReply() {
		// A call that was refused is judged again.
		if m.Role == agentv1.Role_ROLE_TOOL && m.ToolCallId == call.Id && m.Refusal == nil {
			return s.copyOfStored(m)
		}
	}
	return nil
}

// appendReply appends what a request brought, marked so that a later agent can take it.
func (s *storedReplies) appendReply(reply *agentv1.Message, request *agentv1.RequestDigest) {
	request.Reply = replyDigest(reply)
	reply.Request, reply.MissCause, s.missCause = request, s.missCause, ""
	s.append(reply)
}
