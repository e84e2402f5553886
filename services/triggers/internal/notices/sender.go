package notices

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

const (
	pollInterval = time.Second
	// deliveryTimeout bounds one try. If its replica dies, another tries again once claimFor has passed.
	deliveryTimeout = 10 * time.Second
	claimFor        = deliveryTimeout + 2*time.Second
	// The pause between tries doubles from firstPause to longestPause.
	firstPause   = time.Second
	longestPause = time.Hour
	giveUpAfter  = 3 * 24 * time.Hour
	keepFor      = 7 * 24 * time.Hour
	// batchSize notices for one destination are read at a time, and sent one after another.
	batchSize = 32
)

// Sender delivers each notice at least once. A repeat has the same id.
type Sender struct {
	Outbox *Outbox
	Log    *zap.Logger

	// busy holds the destinations that a goroutine is sending to.
	busy sync.Map
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	settings, _ := s.Outbox.settings(ctx) // the watcher reports settings that cannot be read
	for _, warning := range settings.GetWarnings() {
		s.Log.Warn(warning)
	}
	for polls, sweeps := time.Tick(pollInterval), time.Tick(time.Hour); ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-sweeps:
			err = s.Outbox.store.ForgetNotices(ctx, time.Now().Add(-keepFor))
		case <-polls:
			err = s.sendDue(ctx, &sending)
		case <-s.Outbox.added:
			err = s.sendDue(ctx, &sending)
		}
		if err != nil {
			s.Log.Debug("cannot look for notices", zap.Error(err))
		}
	}
}

func (s *Sender) sendDue(ctx context.Context, sending *sync.WaitGroup) error {
	due, err := s.Outbox.store.DueNotices(ctx, time.Now(), batchSize)
	if err != nil || len(due) == 0 {
		return err
	}
	batches := map[string][]store.Notice{}
	for _, n := range due {
		batches[n.Destination] = append(batches[n.Destination], n)
	}
	for name, batch := range batches {
		if _, isBusy := s.busy.LoadOrStore(name, true); isBusy {
			continue
		}
		sending.Go(func() {
			err := s.sendBatch(ctx, name, batch)
			s.busy.Delete(name)
			if err != nil {
				s.Log.Debug("cannot send notices", zap.String("destination", name), zap.Error(err))
				return
			}
			s.Outbox.wake()
		})
	}
	return nil
}

func (s *Sender) sendBatch(ctx context.Context, name string, batch []store.Notice) error {
	settings, err := s.Outbox.settings(ctx)
	if err != nil {
		return err
	}
	// An entry that is missing may only be half edited, so that counts as a failed try.
	deliver := func(context.Context, store.Notice) error { return errNoDestination }
	if i := slices.IndexFunc(settings.GetDestinations(),
		func(to *configv1.NoticeDestination) bool { return to.GetName() == name }); i >= 0 {
		deliver = destination{settings.GetDestinations()[i], settings}.deliver
	}
	for _, n := range batch {
		if err := s.try(ctx, n, deliver); err != nil {
			return err
		}
	}
	return nil
}

// try fails only if the store does.
func (s *Sender) try(ctx context.Context, n store.Notice, deliver func(context.Context, store.Notice) error) error {
	if claimed, err := s.Outbox.store.ClaimNotice(ctx, n, time.Now().Add(claimFor)); !claimed {
		return err
	}
	timed, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	var again time.Time
	log := s.Log.With(zap.String("destination", n.Destination), zap.String("notice", n.ID), zap.Int("tries", n.Tries+1))
	switch err := deliver(timed, n); {
	case err == nil:
		log.Debug("notice delivered")
	case time.Since(n.Created) > giveUpAfter:
		log.Error("a notice was given up", zap.Error(err))
	default:
		again = time.Now().Add(min(firstPause<<min(n.Tries, 20), longestPause))
		log.Warn("a notice was not delivered, and will be tried again", zap.Error(err))
	}
	// A shutdown must not make a delivered notice go out again.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return s.Outbox.store.SetNoticeDue(recording, n, again)
}
