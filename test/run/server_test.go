package run_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const token = "0123456789abcdef0123456789abcdef"

// serve starts a server, and leaves later commands with no store or model of their own.
func serve(s *site.Site) (address string) {
	address = s.Serve("--token", token).URL
	s.Env = append(site.Environ(s.Root), "SKEIN_HOME="+s.Root+"/unused")
	return address
}

func TestCommandsUseAServer(t *testing.T) {
	s := site.Parallel(t)
	address := serve(s)
	outside := s.Write("../elsewhere.js", `return agent('hello')`)
	s.Run("run", outside, "--server", address, "--token", "wrong").Want(1, `(?i)token`)
	id := s.Run("run", outside, "--server", address, "--token", token, "--json").Want(0).WantResult(`"hello"`).RunID()

	s.Setenv("SKEIN_SERVER", address)
	s.Setenv("QWEN_SERVER_TOKEN", token)
	s.Run("runs").Want(0, id, `elsewhere`)
	s.Run("show", id, "1").Want(0, `hello`)
	s.Run("check", outside).Want(0)
	s.Run("resume", id).Want(0, `1 reused`)
	s.Run("rm", id).Want(0)
	if s.Exists("../unused") {
		t.Error("a command opened a store of its own")
	}
}

func TestADetachedRunOutlivesItsCommand(t *testing.T) {
	s := site.Parallel(t)
	s.Setenv("SKEIN_SERVER", serve(s)+"?token="+token)
	s.Save("main", twoSteps)
	release := held(s, "one", scripted.Say("one"))
	id := strings.TrimSpace(s.Run("run", "main", "--detach").Want(0).Stdout)
	follower := s.Start("show", id, "--follow", "--json")
	follower.Await(`start +#1 first`)
	release()
	follower.Wait().Want(0).WantResult(`["one", "two"]`)
}

func TestCtrlCStopsARunOnAServer(t *testing.T) {
	s := site.Parallel(t)
	address := serve(s)
	s.Model.On("one", scripted.Reply{Hang: true})
	running := s.StartScript(twoSteps, "--server", address+"?token="+token)
	id := running.RunID()
	running.Signal(syscall.SIGINT)
	if stopped := running.Wait().Want(130, `"interrupted"`, "skein resume "+id+" --server "); strings.Contains(stopped.Stderr, token) {
		t.Errorf("the token was printed:\n%s", stopped.Stderr)
	}
}
