package runs

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/telemetry"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cluster"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	// OwnerPatience is how long a call waits for a run's owner. It outlasts a run's move to another runner.
	OwnerPatience = cluster.DrainTime + 15*time.Second

	// placedKey marks a start that another runner has passed on. The run's id is made from
	// its value, so that the sender knows the id and yet no caller can choose one.
	placedKey = "skein-placed"
	// placeTimeout is for Temporal to pick a runner, and again for that runner to start the run.
	placeTimeout = 5 * time.Second
	// guardTimeout is how long a start or resume waits for Temporal before it goes ahead without.
	guardTimeout = time.Second
)

// clustered is the Placement in which Temporal finds another runner for what a full one cannot take, and notices when one dies.
type clustered struct {
	cluster  *cluster.Cluster
	store    *journal.Store
	recovery *Recovery
	held     *holdings
	places   *places
	peers    *ownership.Router
	log      *zap.Logger
}

func (p *clustered) join(o Options, models *model.Pool) (err error) {
	if !o.DB.Postgres() || o.Advertise == "" {
		return errors.New("with Temporal, a runner needs PostgreSQL and an address to advertise")
	}
	p.cluster, err = cluster.New(cluster.Options{
		Temporal: o.Temporal, ID: p.store.Leases.Owner(), Address: o.Advertise, Peers: o.Peers,
		Runs: takeover{p}, Models: models, Log: o.Log,
	})
	if err != nil {
		return err
	}
	return p.cluster.Join()
}

func (p *clustered) Register(server grpc.ServiceRegistrar) {
	workv1.RegisterWorkServiceServer(server, p.cluster)
}

func (*clustered) MovesRuns() bool { return true }

func (p *clustered) Warning() string {
	if p.cluster.Connected() {
		return ""
	}
	return "Temporal does not answer, so each run and its agents stay on the runner that took it"
}

func (p *clustered) sample(gauges telemetry.Gauges) { p.cluster.Sample(gauges) }

func (p *clustered) place(ctx context.Context, req *runnerv1.StartRunRequest) (string, *runnerv1.Run, error) {
	seeds := metadata.ValueFromIncomingContext(ctx, placedKey)
	if req.GetGitRef() != "" {
		return newRunID(), nil, nil // a fetch may well outlast placeTimeout
	}
	if len(seeds) == 0 {
		started, err := p.startElsewhere(ctx, req)
		return newRunID(), started, err
	}
	id := runID(seeds[0])
	if _, err := p.store.Runs.Get(ctx, id); !errors.Is(err, journal.ErrRunNotFound) {
		return "", nil, Unavailable.errorf("run %s may exist already", id)
	}
	return id, nil, nil
}

// startElsewhere gives nothing if this runner has room, or if Temporal picks this runner, or none, or one that does not answer.
func (p *clustered) startElsewhere(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.Run, error) {
	if hasRoom := p.cluster.HasRoom() && !p.places.full(); hasRoom || !p.cluster.Connected() {
		return nil, nil
	}
	placing, cancel := context.WithTimeout(ctx, placeTimeout)
	defer cancel()
	address, err := p.cluster.Place(placing)
	if err != nil || address == p.cluster.Address {
		return nil, nil
	}
	seed := rand.Text()
	starting, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, placedKey, seed), placeTimeout)
	defer cancel()
	var response *runnerv1.StartRunResponse
	err = p.peers.Call(starting, ownership.Route{Address: address}, func(ctx context.Context, runner *grpc.ClientConn) (err error) {
		response, err = runnerv1.NewRunnerServiceClient(runner).StartRun(ctx, req)
		return err
	})
	if ownership.Gone(err) || status.Code(err) == codes.DeadlineExceeded {
		return p.resolveUnansweredStart(ctx, runID(seed))
	}
	return response.GetRun(), err
}

// resolveUnansweredStart gives the run if the other runner did start it. Otherwise it leaves
// the id reserved, so that a runner that was only frozen cannot start a second copy when it comes back.
func (p *clustered) resolveUnansweredStart(ctx context.Context, id string) (*runnerv1.Run, error) {
	reservation, err := p.store.Leases.Reserve(ctx, id)
	if err != nil && !errors.Is(err, ownership.ErrTaken) {
		return nil, err
	}
	stored, err := p.store.Runs.Get(ctx, id)
	if errors.Is(err, journal.ErrRunNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	reservation.Release()
	return stored.Run, nil
}

// admit has Temporal watch over an attempt before it starts. If Temporal is down or slow, supervise makes up for that.
func (p *clustered) admit(ctx context.Context, h *holding, setup *engine.Setup) {
	ctx, cancel := context.WithTimeout(ctx, guardTimeout)
	defer cancel()
	h.guarded = p.cluster.Connected() && p.cluster.Guard(ctx, h.lease.ID, setup.Run.GetAttempt(), h.lease.Owner) == nil
	lease := h.lease.Holder
	setup.Worker = p.cluster.Worker(lease)
	setup.CheckLease = func(ctx context.Context) error { return p.cluster.CheckLease(ctx, lease) }
}

// supervise ends an attempt that was taken over, even if it has nothing to commit and so would not notice.
func (p *clustered) supervise(h *holding) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-h.released; cancel() }()
	go func() {
		p.cluster.KeepGuarded(ctx, h.lease.Holder, h.attempt.Number(), h.guarded)
		h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, "")
	}()
}

// routeTo ends a call when its receiver loses the lease: a frozen owner's connections stay open.
func (p *clustered) routeTo(holder ownership.Holder) ownership.Route {
	route := holder.Route()
	route.Limit = func(ctx context.Context) (context.Context, context.CancelFunc) {
		return p.cluster.WhileLeased(ctx, holder)
	}
	return route
}

// recover tells Temporal of the run, which it may have lost or never heard of.
// While Temporal is down, this runner takes the run up itself if the owner is gone, as on a single machine.
func (p *clustered) recover(ctx context.Context, stored journal.Stored) error {
	id := stored.Run.GetId()
	if p.cluster.AwaitFirstCheck(ctx); p.cluster.Connected() {
		guarding, cancel := context.WithTimeout(ctx, placeTimeout)
		defer cancel()
		if p.cluster.Guard(guarding, id, stored.Run.GetAttempt(), stored.Lease.Owner) == nil {
			return nil
		}
	}
	return p.recovery.takeOver(ctx, id, ownership.Holder{})
}

// shutDown lets agents finish their turn, since their runs go on at once elsewhere.
func (p *clustered) shutDown() {
	var leaving sync.WaitGroup
	leaving.Go(p.cluster.Leave)
	p.held.close(func(h *holding) {
		h.attempt.WindDown(shutdownCause)
		select {
		case <-h.released:
		case <-time.After(cluster.DrainTime):
		}
		h.attempt.Stop(runnerv1.RunStatus_RUN_STATUS_INTERRUPTED, shutdownCause)
	})
	leaving.Wait()
	p.cluster.Close()
}
