package replies

import (
	"encoding/binary"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// A key is the start of the history's digest, the vote, and the starts of the other three digests.
// It only leads to a transcript, in which the agent compares the whole digests, so it can be short.
const (
	historyBytes = 12
	// promptBytes is the part that agents with the same history and vote share.
	promptBytes = historyBytes + 4
	setupBytes  = 4
)

func keyOf(request *agentv1.RequestDigest, vote int32) []byte {
	key := make([]byte, promptBytes+3*setupBytes)
	copy(key[:historyBytes], request.GetHistory())
	binary.BigEndian.PutUint32(key[historyBytes:], uint32(vote))
	for i, digest := range [][]byte{request.GetModel(), request.GetTools(), request.GetInstructions()} {
		copy(key[promptBytes+i*setupBytes:][:setupBytes], digest)
	}
	return key
}
