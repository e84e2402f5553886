package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/proc"
	"github.com/skein/skein/pkg/sandbox/internal/supervisor"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	hasPrivateTmp = true
	// canSubstitute means that a mount can show one path of the host at another.
	canSubstitute = true
	// hasSupervisor means that Skein itself judges each file as a command opens it.
	hasSupervisor = true
	repairAdvice  = "Ubuntu, Docker and systemd each need a setting for it, which docs/sandbox.md gives"
	// proxyPort is on the sandbox's own loopback.
	proxyPort = 31280
)

// findProgram passes over the project's own folders, where an agent could have put a program of that name.
func findProgram(snapshot *configv1.Snapshot) (string, error) {
	for _, dir := range filepath.SplitList(variable(snapshot.GetCommandEnv(), "PATH")) {
		path := filepath.Join(dir, "bwrap")
		info, err := os.Stat(path)
		isProgram := err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		inProject := fspath.Inside(snapshot.GetWorkspace(), path) || fspath.Inside(snapshot.GetWorkspace(), fspath.Real(path))
		if isProgram && filepath.IsAbs(dir) && !inProject {
			return path, nil
		}
	}
	return "", errors.New("bubblewrap is not installed: install the package bubblewrap with apt, dnf or pacman")
}

// candidates has a second entry because overlays need bubblewrap 0.11, and a file system that can bear them.
func candidates(program string) []*backend {
	return []*backend{{program: program, overlays: true}, {program: program}}
}

func (b *backend) start(ctx context.Context, spec proc.Spec, g *guard) (*proc.Process, error) {
	// A file or a socket that Skein's own parent left open would be inherited, past every check. Go's are all marked already.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("keep inherited files from the command, which needs Linux 5.19: %w", err)
	}
	filter, err := pipeOf(supervisor.ForbiddenCalls())
	if err != nil {
		return nil, err
	}
	defer filter.Close()
	watch := supervisor.New(g)
	watch.WatchSockets = !g.profile.Open
	for cache := range g.cacheLayers {
		watch.Keep(cache)
	}
	proxyLife, stopProxy := context.WithCancel(ctx)

	// Through a shell, a program that is not found exits with 127, as it does outside.
	argv := spec.Argv
	if argv[0] != "bash" {
		argv = append([]string{"/bin/sh", "-c", `exec "$@"`, "skein"}, argv...)
	}
	if g.profile.Policy.HasSandboxHosts() && !g.profile.Open {
		watch.ListenInside(proxyPort, func(listener net.Listener) { go serveProxy(proxyLife, listener, g) })
		spec.Env = append(spec.Env, proxyVariables(fmt.Sprint("127.0.0.1:", proxyPort), g.profile.Policy)...)
		// The first connection gives the supervisor the socket that the proxy listens on.
		prelude := fmt.Sprintf(`{ : < /dev/tcp/127.0.0.1/%d; } 2>/dev/null; exec "$@"`, proxyPort)
		argv = append([]string{"bash", "--norc", "-c", prelude, "skein"}, spec.Argv...)
	}
	copies := openSmallSystemFiles(g.view)
	defer func() {
		for _, file := range copies {
			_ = file.Close()
		}
	}()
	options := bubblewrapOptions(g.view, g.cacheLayers, copies, spec.Dir)
	if g.profile.Open {
		options = append(options, "--share-net")
	} else {
		// The command's variables are arguments, so that none, such as LD_LIBRARY_PATH, acts on bubblewrap itself.
		for _, entry := range spec.Env {
			name, value, _ := strings.Cut(entry, "=")
			options = append(options, "--setenv", name, value)
		}
		spec.Env = nil
	}
	spec.Argv = slices.Concat([]string{b.program}, options, []string{"--"}, argv)
	spec.Dir, spec.ExtraFiles, spec.BeforeStart = "/", append([]*os.File{filter}, copies...), watch.Attach
	spec.AfterEnd = func() {
		stopProxy()
		g.setUpFailed.Store(!watch.Close())
		for cache, left := range watch.Kept() {
			g.saveCache(cache, left)
			go left.Close() // it ends the mount, which takes the kernel a while
		}
	}
	process, err := proc.Start(ctx, spec)
	if err != nil {
		spec.AfterEnd()
	}
	return process, err
}

func pipeOf(data []byte) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if _, err := writer.Write(data); err != nil {
		_ = reader.Close()
		return nil, err
	}
	return reader, nil
}

// openSmallSystemFiles opens those of /etc, such as passwd, that bubblewrap can copy in less time than it takes to mount them.
func openSmallSystemFiles(v view) (files []*os.File) {
	const maxBytes = 256 << 10
	for path, m := range v {
		_, outer := v.at(filepath.Dir(path))
		if m.kind != readOnly || m.source != path || outer.kind != empty || !strings.HasPrefix(path, "/etc/") {
			continue
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
			continue
		}
		if file, err := os.Open(path); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// bubblewrapOptions expects the filter to be the first extra file, and the copies the next ones.
func bubblewrapOptions(v view, layers map[string]*cacheLayer, copies []*os.File, dir string) []string {
	options := []string{"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--seccomp", fmt.Sprint(proc.FirstExtraFile)}
	var sealed []string
	if v["/"].kind == empty {
		sealed = []string{"--remount-ro", "/"}
	}
	for _, path := range mountOrder(v) {
		switch m := v[path]; m.kind {
		case empty:
			options, sealed = append(options, "--tmpfs", path), append(sealed, "--remount-ro", path)
		case unreadable:
			// A device cannot be opened on such a mount. An empty file would pass for the real one's content.
			options = append(options, "--ro-bind", os.DevNull, path)
		case readOnly:
			if i := slices.IndexFunc(copies, func(file *os.File) bool { return file.Name() == path }); i >= 0 {
				options = append(options, "--file", fmt.Sprint(proc.FirstExtraFile+1+i), path)
			} else {
				options = append(options, "--ro-bind-try", m.source, path)
			}
		case editable, private:
			options = append(options, "--bind", m.source, path)
		case overlay:
			if !fspath.Exists(m.source) {
				continue // the user has cleared the cache
			}
			options = append(options, "--overlay-src", m.source)
			if layer := layers[path].path(); layer != "" {
				options = append(options, "--overlay-src", layer)
			}
			options = append(options, "--tmp-overlay", path)
		case temporary:
			options = append(options, "--tmpfs", path)
		case symlink:
			options = append(options, "--symlink", m.source, path)
		case devices:
			options = append(options, "--dev", path)
		case processes:
			options = append(options, "--proc", path)
		}
	}
	return append(append(options, sealed...), "--chdir", dir)
}

// mountOrder leaves for last what is no bind mount and holds no other, since bubblewrap rereads the table of all mounts at each bind.
func mountOrder(v view) []string {
	holdsOthers := map[string]bool{}
	for path := range v {
		outer, _ := v.at(filepath.Dir(path))
		holdsOthers[outer] = true
	}
	var first, last []string
	for _, path := range v.paths() {
		if kind := v[path].kind; !holdsOthers[path] && slices.Contains([]mountKind{empty, overlay, temporary, processes}, kind) {
			last = append(last, path)
		} else {
			first = append(first, path)
		}
	}
	return append(first, last...)
}

// hostListensOn picks the ports on which a server of this machine listens, without connecting to any.
func hostListensOn(ports []uint16) (listening []uint16) {
	const listenState = "0A"
	v4, _ := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for line := range strings.Lines(string(v4) + string(v6)) {
		fields := strings.Fields(line)
		for _, port := range ports {
			if len(fields) > 3 && fields[3] == listenState && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) {
				listening = note(listening, port)
			}
		}
	}
	return listening
}

// unreportedBlock has nothing to add on Linux, where the supervisor reports each refusal.
func unreportedBlock(string) string { return "" }
