package doctorcmd

import (
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func checkSandbox(snapshot *configv1.Snapshot) check {
	const name = "sandbox"
	mode := snapshot.GetSandbox().GetMode()
	if mode == rules.SandboxOff {
		return check{Name: name, Status: passed, Detail: "turned off by skein.sandbox"}
	}
	launcher := sandbox.New(snapshot)
	defer launcher.Close()
	switch err := launcher.Check(); {
	case err == nil:
		return check{Name: name, Status: passed, Detail: "it blocked a write, a read and a connection"}
	case mode == rules.SandboxAlways:
		return check{name, failed, err.Error(), "Until then every command is refused, as skein.sandbox is always."}
	default:
		return check{name, warned, err.Error(), "Until then, every command but the plain read-only ones asks."}
	}
}
