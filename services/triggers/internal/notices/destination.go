package notices

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/proc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/triggers/internal/signature"
	"github.com/skein/skein/services/triggers/internal/store"
)

const maxComplaintBytes = 500

var errNoDestination = errors.New("skein.notices has no such entry now")

// destination is an entry of skein.notices, with the settings that it came from.
type destination struct {
	*configv1.NoticeDestination
	settings *configv1.GetNoticeDestinationsResponse
}

func (d destination) deliver(ctx context.Context, n store.Notice) error {
	if d.GetCommand() != "" {
		return d.run(ctx, n)
	}
	err := d.post(ctx, n)
	// The URL may itself be the secret, as Slack's is, so it stays out of the log.
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (d destination) post(ctx context.Context, n store.Notice) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.GetUrl(), bytes.NewReader(n.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "skein")
	if err := signature.Sign(request.Header, d.GetSecret(), n.ID, time.Now(), n.Body); err != nil {
		return err
	}
	// A redirect would turn the POST into a GET, whose success would pass for a delivery.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the answer was %s", response.Status)
	}
	return nil
}

// run gives the notice on stdin, so that none of its text becomes part of a command line.
func (d destination) run(ctx context.Context, n store.Notice) error {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	go func() {
		_, _ = feed.Write(append(n.Body, '\n')) // a command need not read it
		_ = feed.Close()
	}()
	var complaint headBuffer
	process, err := proc.Start(ctx, proc.Spec{
		Argv: []string{"/bin/sh", "-c", d.GetCommand()}, Dir: d.settings.GetHomeDir(),
		Env: append([]string{"SKEIN_NOTICE_ID=" + n.ID}, d.settings.GetCommandEnv()...), Stdin: stdin, Stderr: &complaint,
	})
	if err != nil {
		return err
	}
	if code := process.Wait(); code != 0 {
		return errors.Join(ctx.Err(), fmt.Errorf("the command exited with %d: %s", code, plaintext.OneLine(string(complaint))))
	}
	return nil
}

// headBuffer keeps the start of what is written to it.
type headBuffer []byte

func (b *headBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxComplaintBytes-len(*b))]...)
	return len(data), nil
}
