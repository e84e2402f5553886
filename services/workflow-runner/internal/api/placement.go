package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	// placedKey marks a start that another runner has passed on. The run's id is made from
	// its value, so that the sender knows the id and yet no caller can choose one.
	placedKey = "skein-placed"
	// placeTimeout is for Temporal to pick a runner, and again for that runner to start the run.
	placeTimeout = 5 * time.Second
)

func runID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return "wf_" + hex.EncodeToString(sum[:6])
}

// placeRun gives the run if another runner has started it, or else the id under which this one should.
func (s *Server) placeRun(ctx context.Context, req *runnerv1.StartRunRequest) (id string, started *runnerv1.Run, err error) {
	if s.cluster != nil {
		if seeds := metadata.ValueFromIncomingContext(ctx, placedKey); len(seeds) > 0 {
			id = runID(seeds[0])
			if _, err := s.store.Run(ctx, id); !errors.Is(err, journal.ErrRunNotFound) {
				return "", nil, status.Errorf(codes.Unavailable, "run %s may exist already", id)
			}
			return id, nil, nil
		}
		started, err = s.startElsewhere(ctx, req)
	}
	return newRunID(), started, err
}

// startElsewhere gives nothing if Temporal picks this runner, or none, or one that does not answer.
func (s *Server) startElsewhere(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.Run, error) {
	placing, cancel := context.WithTimeout(ctx, placeTimeout)
	defer cancel()
	address, err := s.cluster.Place(placing)
	if err != nil || address == s.Advertise {
		return nil, nil
	}
	seed := rand.Text()
	starting, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, placedKey, seed), placeTimeout)
	defer cancel()
	var response *runnerv1.StartRunResponse
	err = s.callRunner(address, func(runner runnerv1.RunnerServiceClient) (err error) {
		response, err = runner.StartRun(starting, req)
		return err
	})
	if ownerGone(err) || status.Code(err) == codes.DeadlineExceeded {
		return s.forestall(ctx, runID(seed))
	}
	return response.GetRun(), err
}

// forestall settles a start that got no answer. It gives the run if that began. Otherwise it
// leaves a lease on the id, so that a frozen runner cannot begin the run when it comes back.
func (s *Server) forestall(ctx context.Context, id string) (*runnerv1.Run, error) {
	lease := journal.NewLease(id, "", "")
	if err := s.store.Take(ctx, journal.Lease{}, lease); err != nil && !errors.Is(err, journal.ErrLeaseLost) {
		return nil, err
	}
	stored, err := s.store.Run(ctx, id)
	if errors.Is(err, journal.ErrRunNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stored.Run, s.store.Release(ctx, lease)
}
