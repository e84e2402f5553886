package model

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/sync/singleflight"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/secret"
)

const (
	// keyLife is well within that of the clouds' tokens. A key that is refused is renewed at once.
	keyLife           = 5 * time.Minute
	keyCommandTimeout = time.Minute
)

// keyCommand is a shell command that prints a short-lived key. All the requests that need a key share one run of it.
type keyCommand struct {
	command string
	runs    singleflight.Group

	mu      sync.Mutex
	key     string
	printed time.Time
}

func (p *Pool) keyCommand(command string) *keyCommand {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.keys[command] == nil {
		p.keys[command] = &keyCommand{command: command}
	}
	return p.keys[command]
}

// get returns a key. Its error is ctx's, or says why the command gave none.
func (k *keyCommand) get(ctx context.Context) (string, error) {
	if key := k.fresh(); key != "" {
		return key, nil
	}
	select {
	case result := <-k.runs.DoChan("", func() (any, error) { return k.renew() }):
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (k *keyCommand) fresh() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.printed) > keyLife {
		return ""
	}
	return k.key
}

// discard forgets a key that was refused, unless another request has had it renewed.
func (k *keyCommand) discard(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.key == key {
		k.key = ""
	}
}

func (k *keyCommand) renew() (string, error) {
	if key := k.fresh(); key != "" {
		return key, nil
	}
	key, err := k.run()
	if err != nil {
		return "", err
	}
	secret.Add(key)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.key, k.printed = key, time.Now()
	return key, nil
}

func (k *keyCommand) run() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), keyCommandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", k.command)
	// In a project's folder, the project could choose what a command such as `python -m` loads.
	command.Dir, command.WaitDelay = "/", time.Second
	if home, err := os.UserHomeDir(); err == nil && isDir(home) {
		command.Dir = home
	}
	printed, err := command.Output()
	key := strings.TrimSpace(string(printed))
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("it did not finish in %s", keyCommandTimeout)
	case failed:
		return "", fmt.Errorf("%w: %s", err, plaintext.ClipBytes(plaintext.OneLine(secret.Redact(string(exit.Stderr))), 300))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", err
	case key == "" || !httpguts.ValidHeaderFieldValue(key):
		return "", errors.New("it must print the key, on one line, and nothing else")
	}
	return key, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
