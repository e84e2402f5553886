package mcptools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/proc"
	"github.com/skein/skein/pkg/tools"
)

// transport reaches the server. stop ends it, and gives the exit code if a process ended by itself.
func (s *server) transport() (_ mcp.Transport, stop func() (exitCode int), err error) {
	if s.config.GetUrl() == "" {
		return s.startProcess()
	}
	client := &http.Client{
		Transport: withHeaders(s.config.GetHeaders()),
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			// The configured headers hold credentials, and go with every request.
			if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(earlier) > 5 {
				return errors.New("it redirects to another site; configure that address instead")
			}
			return nil
		},
	}
	overHTTP := &mcp.StreamableClientTransport{Endpoint: s.config.GetUrl(), HTTPClient: client, DisableStandaloneSSE: true}
	return overHTTP, func() int { return 0 }, nil
}

type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (s *server) startProcess() (mcp.Transport, func() int, error) {
	dir := fspath.Abs(s.workspace, s.config.GetDirectory())
	if !fspath.Exists(dir) {
		return nil, nil, fmt.Errorf("its folder %s does not exist", dir)
	}
	env := slices.Clone(s.env)
	for name, value := range s.config.GetEnv() {
		env = append(env, name+"="+value)
	}
	stdin, requests, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	replies, stdout := io.Pipe()
	s.stderr = &tools.Ends{Limit: 900}
	life, kill := context.WithCancel(context.Background())
	process, err := proc.Start(life, proc.Spec{
		Argv: append([]string{s.config.GetCommand()}, s.config.GetArgs()...),
		Dir:  dir, Env: env, Stdin: stdin, Stdout: stdout, Stderr: s.stderr,
	})
	if err != nil {
		kill()
		return nil, nil, errors.Join(err, requests.Close())
	}
	go func() {
		process.Wait()
		_ = stdout.Close()
	}()
	stop := func() int {
		defer process.Wait()
		defer kill()
		_, _ = requests.Close(), replies.Close()
		select {
		case <-process.Done():
			return process.Wait()
		case <-time.After(closeTime):
			return 0
		}
	}
	return &mcp.IOTransport{Reader: newMessagesOnly(replies), Writer: requests}, stop, nil
}

// maxMessage bounds one line of a server's output. A longer one ends the connection.
const maxMessage = 64 << 20

// messagesOnly drops the banners and log lines that servers print among their messages, at the
// first of which the SDK would hang up.
type messagesOnly struct {
	io.Closer
	lines   *bufio.Scanner
	pending []byte
}

func newMessagesOnly(output io.ReadCloser) *messagesOnly {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	return &messagesOnly{Closer: output, lines: lines}
}

func (m *messagesOnly) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		if !m.lines.Scan() {
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		line := bytes.TrimSpace(m.lines.Bytes())
		if _, err := jsonrpc.DecodeMessage(line); err == nil && json.Valid(line) {
			m.pending = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}
