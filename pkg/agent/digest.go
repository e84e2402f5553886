package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"
	"strconv"

	"github.com/skein/skein/pkg/intern"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// digestBytes is how much of a SHA-256 is kept. Digests are stored, so what they cover must not change lightly.
const digestBytes = 16

// digester makes the digests of one agent's requests. A turn costs only its new bytes.
type digester struct {
	folders folders
	// chain has a link for each message of the last request.
	chain []link

	client       *model.Client
	fingerprint  string
	system       string
	systemDigest []byte
	tools        []model.Tool
	toolsDigest  []byte
}

type link struct {
	message *agentv1.Message
	// digest covers the message and all before it.
	digest []byte
}

func (d *digester) request(spec *Spec, r *model.Request) *agentv1.RequestDigest {
	if d.client != spec.Model {
		d.client, d.fingerprint = spec.Model, spec.Model.Fingerprint()
	}
	if d.systemDigest == nil || d.system != r.System {
		d.system, d.systemDigest = r.System, newHasher(d.folders).text(r.System).sum()
	}
	// Whether there is a search depends on the provider, so it counts with the model.
	isSearch := func(tool model.Tool) bool { return tool.Name == rules.ToolSearch }
	if d.toolsDigest == nil || !slices.EqualFunc(d.tools, r.Tools, sameTool) {
		h := newHasher(d.folders)
		for _, tool := range r.Tools {
			if !isSearch(tool) {
				h.text(tool.Name).text(tool.Description).text(string(tool.Parameters))
			}
		}
		d.tools, d.toolsDigest = r.Tools, h.sum()
	}
	searches := strconv.FormatBool(slices.ContainsFunc(r.Tools, isSearch))
	return &agentv1.RequestDigest{
		Model: newHasher(nil).text(d.fingerprint).text(r.Effort).text(searches).sum(),
		Tools: d.toolsDigest, Instructions: d.systemDigest, History: d.history(r.Messages),
		Choice: spec.choice, Folders: d.folders,
	}
}

func sameTool(a, b model.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

func (d *digester) history(messages []*agentv1.Message) (digest []byte) {
	same := 0
	for same < min(len(d.chain), len(messages)) && d.chain[same].message == messages[same] {
		digest = d.chain[same].digest
		same++
	}
	d.chain = d.chain[:same]
	for _, m := range messages[same:] {
		digest = d.folders.extend(digest, m)
		d.chain = append(d.chain, link{m, digest})
	}
	return digest
}

// extend adds a message to the digest of a history.
func (f folders) extend(history []byte, m *agentv1.Message) []byte {
	h := newHasher(f).literal(string(history))
	switch reply := m.GetRequest().GetReply(); {
	case reply != nil:
		return h.literal(string(reply)).sum()
	case isModelReply(m):
		return h.literal(string(replyDigest(m))).sum()
	}
	return h.literal(strconv.Itoa(int(m.Role))).literal(m.ToolCallId).literal(strconv.FormatBool(m.IsError)).text(m.Text).sum()
}

func isModelReply(m *agentv1.Message) bool {
	return m.Role == agentv1.Role_ROLE_ASSISTANT || m.Role == agentv1.Role_ROLE_SUMMARY
}

// replyDigest covers a reply as the model gave it. A copy for another folder keeps the original's.
func replyDigest(m *agentv1.Message) []byte {
	h := newHasher(nil).literal(strconv.Itoa(int(m.Role))).literal(m.Text).literal(m.Reasoning).literal(m.ProviderJson)
	for _, call := range m.ToolCalls {
		h.literal(call.Id).literal(call.Name).literal(call.ArgumentsJson).literal(call.ProviderJson)
	}
	return h.sum()
}

// hasher digests a series of texts so that no two series give the same bytes.
type hasher struct {
	hash    hash.Hash
	folders folders
	// buffer spares a copy of each text, since the hash takes only bytes.
	buffer [128]byte
}

func newHasher(f folders) *hasher { return &hasher{hash: sha256.New(), folders: f} }

// text adds a text with placeholders for the folders.
func (h *hasher) text(text string) *hasher {
	for piece, folder := range h.folders.split(text) {
		h.literal(piece).number(folder)
	}
	return h
}

func (h *hasher) literal(text string) *hasher {
	h.number(len(text))
	if len(text) >= intern.Long {
		digest := intern.Of(text).Digest()
		text = string(digest[:])
	}
	for text != "" {
		n := copy(h.buffer[:], text)
		h.hash.Write(h.buffer[:n])
		text = text[n:]
	}
	return h
}

func (h *hasher) number(n int) { h.hash.Write(binary.AppendVarint(h.buffer[:0], int64(n))) }

func (h *hasher) sum() []byte { return h.hash.Sum(nil)[:digestBytes] }
