package sandbox

import (
	"context"
	"errors"
	"net"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/proc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Seatbelt only allows and denies. It cannot show one folder in another's place.
const (
	hasPrivateTmp = false
	canSubstitute = false
	hasSupervisor = false
	repairAdvice  = "it cannot start inside another sandbox"
)

func findProgram(*configv1.Snapshot) (string, error) {
	const program = "/usr/bin/sandbox-exec"
	if !fspath.Exists(program) {
		return "", errors.New("this macOS has no " + program)
	}
	return program, nil
}

func candidates(program string) []*backend { return []*backend{{program: program}} }

func (b *backend) start(ctx context.Context, spec proc.Spec, g *guard) (*proc.Process, error) {
	if g.profile.Open {
		profile, err := seatbeltProfile(g, 0)
		if err != nil {
			return nil, err
		}
		spec.Argv = append([]string{b.program, "-p", profile}, spec.Argv...)
		return proc.Start(ctx, spec)
	}
	proxyLife, stopProxy := context.WithCancel(ctx)
	port := 0
	if g.profile.Policy.HasSandboxHosts() {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			stopProxy()
			return nil, err
		}
		go serveProxy(proxyLife, listener, g)
		port = listener.Addr().(*net.TCPAddr).Port
		spec.Env = append(spec.Env, proxyVariables(listener.Addr().String(), g.profile.Policy)...)
	}
	// The private folders cannot stand in the usual places, so programs are told where they are.
	tmp := g.view["/tmp"].source
	spec.Env = append(spec.Env, "TMPDIR="+tmp, "XDG_CACHE_HOME="+tmp+"/.cache",
		"GOCACHE="+tmp+"/.cache/go-build", "npm_config_cache="+tmp+"/.cache/npm")

	profile, err := seatbeltProfile(g, port)
	if err != nil {
		stopProxy()
		return nil, err
	}
	// The command's variables are arguments, so that none acts on what runs before the sandbox is in place.
	argv := append([]string{b.program, "-p", profile, "/usr/bin/env"}, spec.Env...)
	spec.Argv, spec.Env, spec.AfterEnd = append(append(argv, "/bin/sh", "-c", `exec "$@"`, "skein"), spec.Argv...), nil, stopProxy
	process, err := proc.Start(ctx, spec)
	if err != nil {
		stopProxy()
		return nil, err
	}
	go watchForStops(process, listProcesses, g.refusedUnknownWrite)
	return process, nil
}

func listProcesses() (list []processState) {
	const stopped = 4                                    // SSTOP
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // a stopped process waits for the next try
	for i := range all {
		list = append(list, processState{id: int(all[i].Proc.P_pid), parent: int(all[i].Eproc.Ppid), stopped: all[i].Proc.P_stat == stopped})
	}
	return list
}

func hostListensOn([]uint16) []uint16 { return nil }

// unreportedBlock goes by the output for what Seatbelt denies in silence: connections, and incidental writes.
func unreportedBlock(output string) string {
	lower := strings.ToLower(output)
	if strings.Contains(lower, "operation not permitted") || strings.Contains(output, "EPERM") {
		return "a write or a connection"
	}
	return ""
}
