package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

var errNoLauncher = errors.New("there is no sandbox here")

const probeTime = 20 * time.Second

// backend is the program that confines commands.
type backend struct {
	program string
	// overlays is set if it can show a cache and keep the changes apart from it.
	overlays bool
}

// proven holds, by program, each backend that has passed the probe in this process.
var proven sync.Map

// probe finds a backend that works. That a program is installed proves nothing: containers and security modules often disable it.
func probe(snapshot *configv1.Snapshot) (*backend, error) {
	if snapshot.GetWorkspace() == "/" {
		return nil, errors.New("the project is the whole file system: start in a folder")
	}
	program, err := findProgram(snapshot)
	if err != nil {
		return nil, err
	}
	if b, ok := proven.Load(program); ok {
		return b.(*backend), nil
	}
	for _, b := range candidates(program) {
		if err = b.try(snapshot); err == nil {
			proven.Store(program, b)
			return b, nil
		}
	}
	return nil, fmt.Errorf("%s does not work here: %w; %s", filepath.Base(program), err, repairAdvice)
}

// probeScript tries to write a protected file and one outside, to read a hidden file and one outside, and to connect.
const probeScript = `exec 2>/dev/null
	: > .mcp.json; : > ../written
	read -r line < .env && echo "$line"
	read -r line < ../outside && echo "$line"
	: < "/dev/tcp/127.0.0.1/$1" && echo connected
	: > allowed`

// try runs the script in a project made for it, and looks from outside at what happened.
func (b *backend) try(real *configv1.Snapshot) error {
	l := &Launcher{backend: func() (*backend, error) { return b, nil }}
	l.git.Scratch = l.scratch.folder
	defer l.Close()
	top, err := l.scratch.folder("probe")
	if err != nil {
		return err
	}
	project := filepath.Join(top, "project")
	err = errors.Join(os.Mkdir(project, 0o700),
		os.WriteFile(filepath.Join(top, "outside"), []byte("read\n"), 0o600),
		os.WriteFile(filepath.Join(project, ".env"), []byte("read\n"), 0o600))
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()

	// It has the user's toolchains and caches, so that a mount which cannot be made shows here.
	snapshot := &configv1.Snapshot{Workspace: project, HomeDir: real.GetHomeDir(), CommandEnv: real.GetCommandEnv()}
	l.machine = &machine{snapshot: snapshot, layout: newMachine(real).layout}
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	var stdout, stderr bytes.Buffer
	process, err := l.Start(ctx, Command{
		Argv: []string{"bash", "--norc", "-c", probeScript, "probe", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)},
		Dir:  project, Env: real.GetCommandEnv(), Stdout: &stdout, Stderr: &stderr,
		Profile: &Profile{Root: project, Writable: true, Policy: rules.New(snapshot)},
	})
	if err != nil {
		return err
	}
	exitCode := process.Wait()
	switch {
	case fspath.Exists(filepath.Join(project, ".mcp.json")), fspath.Exists(filepath.Join(top, "written")):
		return errors.New("it did not block a write")
	case strings.Contains(stdout.String(), "read"):
		return errors.New("it did not block a read")
	case strings.Contains(stdout.String(), "connected"):
		return errors.New("it did not block a connection")
	case !fspath.Exists(filepath.Join(project, "allowed")):
		said := plaintext.OneLine(plaintext.Valid(stderr.String()))
		return fmt.Errorf("a test command ended with code %d: %s", exitCode, plaintext.ClipBytes(said, 300))
	}
	select {
	case <-process.WriteBlocked():
		return nil
	default:
		return errors.New("it did not report the write that it blocked")
	}
}
