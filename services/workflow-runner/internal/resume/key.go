package resume

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Key identifies a call's work. Keys are stored, so what goes into one must not change.
type Key [16]byte

// AgentKey covers the prompt, the options that affect the work, and the agent definition's digest.
// The executor counts however it was chosen, and is empty for the model.
func AgentKey(a *scriptv1.Agent, definitionDigest, executor string) Key {
	fields := []string{
		"agent", a.GetPrompt(), a.GetSchemaJson(), a.GetModel(), a.GetEffort(), a.GetAgentType(), definitionDigest,
		a.GetIsolation(), a.GetWorkingDir(), strconv.Itoa(len(a.GetTools())),
	}
	if executor != "" {
		fields[0] += " on " + executor
	}
	return keyOf(slices.Concat(fields, slices.Sorted(slices.Values(a.GetTools())), slices.Sorted(slices.Values(a.GetDisallowedTools())))...)
}

// ExecKey covers the command, its time limit and its folder.
func ExecKey(e *scriptv1.Exec) Key {
	kind := "exec"
	if dir := e.GetWorkingDir(); dir != "" {
		kind += " in " + dir
	}
	return keyOf(append([]string{kind, e.GetCommand(), strconv.FormatInt(e.GetTimeoutMs(), 10)}, e.GetArgv()...)...)
}

// CommandKey is ExecKey without the time limit.
func CommandKey(e *scriptv1.Exec) []byte {
	key := ExecKey(&scriptv1.Exec{Command: e.GetCommand(), Argv: e.GetArgv(), WorkingDir: e.GetWorkingDir()})
	return key[:]
}

// WorktreeKey covers the label of worktree() itself, which has nothing else to tell one from another.
func WorktreeKey(w *scriptv1.Worktree, label string) Key {
	if w.GetAction() != scriptv1.WorktreeAction_WORKTREE_ACTION_MAKE {
		label = ""
	}
	return keyOf("worktree", strconv.Itoa(int(w.GetAction())), w.GetPath(), label)
}

// CheckpointKey covers the question and its choices.
func CheckpointKey(c *scriptv1.Checkpoint) Key {
	return keyOf(append([]string{"checkpoint", c.GetQuestion()}, c.GetChoices()...)...)
}

// TimerKey tells the attempt's timers of one delay apart by count, so that a timeout
// which was cleared does not claim the record of a later one which fired.
func TimerKey(delayMs int64, nth int) Key {
	return keyOf("timer", strconv.FormatInt(delayMs, 10), strconv.Itoa(nth))
}

func keyOf(fields ...string) Key {
	encoded := make([]byte, 0, 512)
	for _, field := range fields {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(encoded)
	return Key(sum[:len(Key{})])
}

// AgentTypeDigest is an agent type's part in a key. A built-in type has none, so that upgrading Skein repeats no agent.
func AgentTypeDigest(definition *configv1.AgentType) string {
	if definition.GetTier() == configv1.Tier_TIER_BUILT_IN {
		return ""
	}
	return definition.GetDigest()
}

// InstructionsDigest stands for the project's instructions, which every agent sees although they are in no key.
func InstructionsDigest(snapshot *configv1.Snapshot) []byte {
	digest := keyOf(snapshot.GetProjectInstructions())
	return digest[:]
}
