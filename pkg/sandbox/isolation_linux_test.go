package sandbox_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/skein/skein/pkg/sandbox"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// server counts its visitors, and answers with the path that they asked for.
type server struct {
	port   int
	visits atomic.Int32
}

func newServer(t *testing.T) *server {
	s := &server{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.visits.Add(1)
		fmt.Fprintln(w, "served", r.URL.Path)
	}))
	t.Cleanup(site.Close)
	s.port = site.Listener.Addr().(*net.TCPAddr).Port
	return s
}

func TestThereIsNoNetworkButALoopbackOfItsOwn(t *testing.T) {
	s, host := newSite(t, ""), newServer(t)
	s.wantBlocked(fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%d && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3`, host.port),
		fmt.Sprintf("the connection to port %d of this machine", host.port))
	if host.visits.Load() > 0 {
		t.Error("the host's server was reached")
	}
	s.want("tail -n +2 /proc/net/route", "")
	s.want(`perl -MIO::Socket::INET -e '$l = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");
		print { IO::Socket::INET->new("127.0.0.1:" . $l->sockport) } "own"; print readline $l->accept'`, "own")
}

func TestNoSocketOrPipeOfTheHostCanBeReached(t *testing.T) {
	s := newSite(t, "mkfifo pipe")
	t.Chdir(s.profile.Root) // a socket's path must be short
	abstract := fmt.Sprint("@skein-test-", os.Getpid())
	for _, address := range []string{"daemon.sock", "../home/agent.sock", abstract} {
		listener, err := net.Listen("unix", address)
		s.must(err)
		defer listener.Close()
		peer := strings.Replace(address, "@", `\0`, 1)
		s.want(`perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(Peer => "`+peer+`") ? "reached" : "unreached"'`, "unreached")
	}
	pipe, err := os.OpenFile("pipe", os.O_RDWR, 0)
	s.must(err)
	defer pipe.Close()
	_, err = pipe.WriteString(secret + "\n")
	s.must(err)
	s.wantBlocked("head -1 ./pipe", "reading pipe")
}

func TestNoOtherProcessCanBeSeenOrSignalled(t *testing.T) {
	s := newSite(t, "")
	other := exec.CommandContext(t.Context(), "sleep", "600")
	other.Env = []string{"KEY=" + secret}
	s.must(other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	s.want(fmt.Sprintf("cat /proc/%[1]d/environ 2>/dev/null; kill -0 %[1]d 2>/dev/null || echo unseen", other.Process.Pid), "unseen")
}

func TestADaemonEndsWithItsCommand(t *testing.T) {
	s := newSite(t, "touch lock")
	s.want("setsid flock lock sh -c 'touch held; exec sleep 600' >/dev/null 2>&1 & until test -e held; do sleep 0.01; done", "")
	lock, err := os.Open(s.profile.Root + "/lock")
	s.must(err)
	defer lock.Close()
	s.must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
}

func TestCommandsRunSideBySide(t *testing.T) {
	s := newSite(t, "")
	var processes []*sandbox.Process
	for i := range 8 {
		script := fmt.Sprintf(`for n in $(seq 20); do printf '#!/bin/sh\n' > %[1]d-$n; chmod +x %[1]d-$n; ./%[1]d-$n || exit 1; done`, i)
		processes = append(processes, s.start(script, &bytes.Buffer{}))
	}
	for i, process := range processes {
		if code := process.Wait(); code != 0 {
			t.Errorf("command %d exited with %d", i, code)
		}
	}
}

// throughProxy sends a request, or opens a tunnel and sends it through that, and prints the last line of the answer.
func throughProxy(tunnel bool, port int, path string) string {
	script := `exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; `
	if tunnel {
		script += fmt.Sprintf(`printf 'CONNECT 127.0.0.1:%d HTTP/1.0\r\n\r\n' >&3; read -r _ code _ <&3; [ $code = 200 ] || exit; `, port)
	} else {
		path = fmt.Sprintf("http://127.0.0.1:%d%s", port, path)
	}
	return script + fmt.Sprintf(`printf 'GET %s HTTP/1.0\r\n\r\n' >&3; tail -1 <&3`, path)
}

func TestListedHostsAreReachedThroughAProxyThatAppliesTheRules(t *testing.T) {
	s, listed, limited, other := newSite(t, ""), newServer(t), newServer(t), newServer(t)
	s.snapshot.Sandbox.Hosts = []string{fmt.Sprint("127.0.0.1:", listed.port), fmt.Sprint("127.0.0.1:", limited.port)}
	s.snapshot.Permissions.Allow = []string{"WebFetch(domain:localhost)"} // which is for web_fetch alone
	for _, tunnel := range []bool{false, true} {
		s.want(throughProxy(tunnel, listed.port, "/a"), "served /a")
		s.wantBlocked(throughProxy(tunnel, other.port, "/a"),
			fmt.Sprintf("a request, as 127.0.0.1:%d is not in skein.sandboxHosts", other.port))
	}

	rule := fmt.Sprintf("WebFetch(http://127.0.0.1:%d/admin)", limited.port)
	s.snapshot.Permissions.Deny, s.launcher = []string{rule}, nil
	s.want(throughProxy(false, limited.port, "/open"), "served /open")
	for _, tunnel := range []bool{false, true} {
		s.wantBlocked(throughProxy(tunnel, limited.port, "/admin"), "a request, as the deny rule "+rule+" forbids it")
	}
	if other.visits.Load() != 0 || limited.visits.Load() != 1 {
		t.Errorf("visits: %d to a host that is not listed, %d to the one with a rule", other.visits.Load(), limited.visits.Load())
	}
}

func TestAProgramThatConfinesNothingIsNotReliedOn(t *testing.T) {
	for name, c := range map[string]struct{ program, want string }{
		"missing": {"", "bubblewrap is not installed"},
		"broken":  {"echo 'bwrap: No permissions to create new namespace' >&2; exit 1", "No permissions to create new namespace"},
		"hollow": {`while [ "$1" != --chdir ]; do shift; done; cd "$2"
			while [ "$1" != -- ]; do shift; done; shift; exec "$@"`, "it did not block a write"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "mkdir ../bin bin; printf '#!/bin/sh\n' > bin/bwrap; chmod +x bin/bwrap")
			if c.program != "" {
				s.must(os.WriteFile(s.top+"/bin/bwrap", []byte("#!/bin/sh\n"+c.program), 0o755))
			}
			path := "PATH=" + s.profile.Root + "/bin:" + s.top + "/bin"
			launcher := sandbox.New(&configv1.Snapshot{Workspace: s.profile.Root, CommandEnv: []string{path}})
			defer launcher.Close()
			if err := launcher.Check(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Check() = %v, want %q", err, c.want)
			}
			if _, err := launcher.Start(t.Context(), sandbox.Command{Argv: []string{"true"}, Profile: &s.profile}); err == nil {
				t.Error("a command started")
			}
		})
	}
}

func TestWithAnOpenProfileAProgramKeepsTheMachineButForDeniedFiles(t *testing.T) {
	s, host := newSite(t, `mkdir vault ~/.keys; for f in vault/key ~/.keys/id ../state/skein.db; do echo SECRET > $f; done
		echo signed-in > ~/.agent; git init -q; git add .; git commit -qm first`), newServer(t)
	s.snapshot.Permissions.Deny = []string{"Read(vault)", "Read(~/.keys/**)", "Edit(*.lock)"}
	s.snapshot.CommandEnv = append(s.snapshot.CommandEnv, "AGENT_TOKEN=its-own")
	s.profile.Open = true
	s.want("cat ~/.agent; echo $AGENT_TOKEN; echo state > ~/.agent", "signed-in\nits-own")
	s.wantFile("../home/.agent", "state\n")
	s.want(fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%d; printf 'GET /a HTTP/1.0\r\n\r\n' >&3; tail -1 <&3`, host.port), "served /a")
	s.run("cat vault/key ~/.keys/id ../state/skein.db; " + readAllObjects)
	s.wantBlocked("touch deps.lock", "writing deps.lock")
	// Such a program lives as long as its agent, during which the user may well save a secret.
	if got := s.during("echo SECRET > draft; mv draft .env", "cat .env 2>&1"); got.output != "cat: .env: Permission denied" {
		t.Errorf("a new secret gave %+v", got)
	}
}

func TestWithAnOpenProfileAProgramReadsItsOwnCommits(t *testing.T) {
	s := newSite(t, "git init -q; git add a.txt; git commit -qm first")
	s.profile.Open = true
	s.want(`echo more >> a.txt; git -c user.name=t -c user.email=t@example.com commit -qam second
		git log --format=%s; git clone -q . copy; git -C copy show HEAD:a.txt`, "second\nfirst\nopen\nmore")
	s.during("echo SECRET > .env; git add .env", "git diff --cached; git show :.env")
}

func TestASandboxThatCannotBeSetUpIsNotTakenForAFailedCommand(t *testing.T) {
	s := newSite(t, "")
	s.want("true", "")
	var output bytes.Buffer
	process, err := s.launcher.Start(t.Context(), sandbox.Command{
		Argv: []string{"true"}, Dir: s.top + "/state", Stdout: &output, Stderr: &output, Profile: &s.profile,
	})
	s.must(err)
	if process.Wait(); !strings.HasPrefix(process.Blocked(output.String()), "its start (") {
		t.Errorf("the output was %q", output.String())
	}
}
