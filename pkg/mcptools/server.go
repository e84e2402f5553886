package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	defaultCallTime = 10 * time.Minute
	// connectTime leaves room for npx or uvx to download a server.
	connectTime = time.Minute
	// closeTime is how long a server gets to end by itself.
	closeTime = time.Second
	// maxFailedStarts in a row make a server unavailable for good.
	maxFailedStarts = 3
	maxTools        = 1000
	// handshakeVersion is the last protocol version that opens with `initialize`. Later ones open
	// with a request that some servers in use never answer, so they are tried second.
	handshakeVersion = "2025-11-25"
)

type server struct {
	// life ends when the Set is closed.
	life      context.Context
	config    *configv1.McpServer
	workspace string
	env       []string

	// mu is held while connecting, so that agents wait for one attempt instead of each making its own.
	mu           sync.Mutex
	current      *connection
	failedStarts int
	lastFailure  error
	stderr       *tools.Ends
	open         sync.WaitGroup
}

type connection struct {
	*mcp.ClientSession
	// alive ends when either side has hung up.
	alive  context.Context
	hangUp context.CancelFunc
}

func (s *server) callTime() time.Duration {
	return cmp.Or(time.Duration(min(max(s.config.GetTimeoutMs(), 0), 1<<40))*time.Millisecond, defaultCallTime)
}

// connection gives the live connection. A server that has died is started again.
func (s *server) connection() (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return nil, errors.New("the run has ended")
	case s.current != nil && s.current.alive.Err() == nil:
		return s.current, nil
	case s.failedStarts >= maxFailedStarts:
		return nil, s.lastFailure
	}
	ctx, cancel := context.WithTimeout(s.life, connectTime)
	defer cancel()
	var refused bool
	if s.current, refused, s.lastFailure = s.connect(ctx, handshakeVersion); refused {
		if modern, _, err := s.connect(ctx, ""); err == nil {
			s.current, s.lastFailure = modern, nil
		}
	}
	if s.failedStarts++; s.lastFailure == nil {
		s.failedStarts = 0
	}
	return s.current, s.lastFailure
}

// connect sets refused when the server is there, but would not shake hands.
func (s *server) connect(ctx context.Context, version string) (_ *connection, refused bool, err error) {
	transport, stop, err := s.transport()
	if err != nil {
		return nil, false, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "skein", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		if exitCode := stop(); exitCode != 0 && ctx.Err() == nil {
			return nil, false, fmt.Errorf("it ended with exit code %d", exitCode)
		}
		return nil, ctx.Err() == nil, s.explain(err, connectTime)
	}
	alive, hangUp := context.WithCancel(s.life)
	go func() {
		_ = session.Wait() // each call that fails says why
		hangUp()
	}()
	s.open.Go(func() {
		<-alive.Done()
		// Close waits for a server that may never answer.
		polite, cancel := context.WithTimeout(context.Background(), closeTime)
		go func() {
			_ = session.Close()
			cancel()
		}()
		<-polite.Done()
		stop()
	})
	return &connection{session, alive, hangUp}, false, nil
}

// explain keeps the server's address, which often holds a key, out of transcripts.
func (s *server) explain(err error, limit time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", limit)
	}
	if s.config.GetUrl() != "" {
		return errors.New(webAddress().ReplaceAllString(err.Error(), "its address"))
	}
	return err
}

// webAddress matches any spelling, since net/http quotes an address as it sent it and not as it was configured.
var webAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)https?://[^\s"]+`) })

// lastWords gives what a server that failed to start wrote to its error output.
func (s *server) lastWords() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil || s.stderr == nil || s.stderr.String() == "" {
		return ""
	}
	return ": " + plaintext.OneLine(s.stderr.String())
}

func (s *server) list() (offered []*tool, err error) {
	conn, err := s.connection()
	if err != nil {
		return nil, err
	}
	if can := conn.InitializeResult().Capabilities; can == nil || can.Tools == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(conn.alive, connectTime)
	defer cancel()
	for described, err := range conn.Tools(ctx, nil) {
		if err != nil {
			return nil, s.explain(err, connectTime)
		}
		if len(offered) == maxTools {
			return nil, fmt.Errorf("it has over %d tools; pick some with includeTools", maxTools)
		}
		include := s.config.GetIncludeTools()
		if (len(include) == 0 || slices.Contains(include, described.Name)) && !slices.Contains(s.config.GetExcludeTools(), described.Name) {
			offered = append(offered, newTool(s, described))
		}
	}
	slices.SortFunc(offered, func(a, b *tool) int { return strings.Compare(a.name, b.name) })
	return offered, nil
}

// call never repeats a request, as the first may have had its effect.
func (s *server) call(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	type answer struct {
		result *mcp.CallToolResult
		err    error
	}
	ctx, cancel := context.WithTimeout(ctx, s.callTime())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	// Neither waiting for a connection nor writing to a server that has stopped reading heeds ctx.
	answers := make(chan answer, 1)
	go func() {
		var a answer
		var conn *connection
		if conn, a.err = s.connection(); a.err == nil && ctx.Err() == nil {
			a.result, a.err = conn.CallTool(ctx, params)
			// The next call must not find this connection before its end is noticed.
			if errors.Is(a.err, io.EOF) || errors.Is(a.err, mcp.ErrConnectionClosed) || errors.Is(a.err, mcp.ErrSessionMissing) {
				conn.hangUp()
			}
		}
		answers <- a
	}()
	select {
	case a := <-answers:
		if a.result != nil && a.err == nil {
			return a.result, nil
		}
		return nil, s.explain(cmp.Or(a.err, ctx.Err()), s.callTime())
	case <-ctx.Done():
		return nil, s.explain(ctx.Err(), s.callTime())
	}
}

// wait returns once all connections have ended, which the end of life begins.
func (s *server) wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open.Wait()
}
