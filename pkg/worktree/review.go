package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/pkg/plaintext"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// ErrNoSuchChange means that a name or label is of no agent that had a worktree.
var ErrNoSuchChange = errors.New("no such change")

// The states of a change, for short.
const (
	Ready      = changesv1.ChangeState_CHANGE_STATE_READY
	Working    = changesv1.ChangeState_CHANGE_STATE_WORKING
	Unfinished = changesv1.ChangeState_CHANGE_STATE_UNFINISHED
	Superseded = changesv1.ChangeState_CHANGE_STATE_SUPERSEDED
	Applied    = changesv1.ChangeState_CHANGE_STATE_APPLIED
	Discarded  = changesv1.ChangeState_CHANGE_STATE_DISCARDED
	Lost       = changesv1.ChangeState_CHANGE_STATE_LOST
)

// Call is what a run or a session knows of one of its agents.
type Call struct {
	// ID is a run's call id; 0 in a session.
	ID uint32
	// Name is the Request's. It finds the worktree if Tree is nil.
	Name, Label string
	Tree        *runnerv1.Worktree
	// State is Ready, Working, Unfinished or Superseded.
	State changesv1.ChangeState
	// Wrote matters for a call that worked in an earlier call's worktree: if the last writer there did not finish, nor has the change.
	Wrote bool
}

// Review reads, applies and discards a set's changes. Its methods take names: changes' names, their
// labels, or their calls' ids.
type Review struct {
	Set   *Set
	Calls []Call
	// Unclaimed is the state of a worktree that none of the calls has.
	Unclaimed changesv1.ChangeState
}

// change is a worktree with all that is known of it.
type change struct {
	*record
	// calls are those that worked in it, and call is the id of the first, which made it.
	calls []Call
	call  uint32
	state changesv1.ChangeState
	// work is nil until it is captured, and if the worktree has ended or is lost.
	work *work
	// parts are the changes that a resolution combines.
	parts []*change
}

func (ch *change) label() string { return cmp.Or(ch.Label, ch.Name) }

// isEmpty reports an open worktree with no changed file.
func (ch *change) isEmpty() bool {
	return ch.work != nil && ch.work.noFiles() && ch.Purpose != forResolution
}

func (ch *change) describe(files []*changesv1.FileChange) *changesv1.Change {
	return &changesv1.Change{
		Name: ch.Name, Label: plaintext.Valid(ch.label()), Call: ch.call, State: ch.state, Replaces: ch.Replaces,
		Path: ch.Path, Branch: ch.Branch, Files: files,
	}
}

// load gives the changes that the names select. With no worktree, c is nil.
func (v Review) load(ctx context.Context, names []string) (c *checkout, selected []*change, err error) {
	var all []*change
	callsOf := map[string][]Call{}
	for _, call := range v.Calls {
		name := call.Name
		if call.Tree != nil {
			r, err := v.Set.registry.recordOf(call.Tree, call.Label)
			if err != nil {
				return nil, nil, err
			}
			name = r.Name
		}
		callsOf[name] = append(callsOf[name], call)
	}
	if v.Set.scratch.Sweep(ctx); v.Set.registry.hasWorktrees() {
		if c, err = v.Set.workspace.openCheckout(ctx); err == nil {
			err = v.Set.recovery.run(ctx, c)
		}
	}
	records, recordsErr := v.Set.registry.records()
	if err := errors.Join(err, recordsErr); err != nil {
		return nil, nil, err
	}
	for _, r := range records {
		if r.Outcome != unchanged && r.Purpose != forTest {
			all = append(all, v.newChange(r, callsOf[r.Name]))
		}
	}
	linkResolutions(all)
	// Records are numbered as agents happen to start. People expect the script's order, and then what no call has made.
	order := func(ch *change) uint32 { return cmp.Or(ch.call, math.MaxUint32) }
	slices.SortStableFunc(all, func(a, b *change) int { return cmp.Compare(order(a), order(b)) })
	selected, err = v.selectByName(all, names)
	return c, selected, err
}

func (v Review) newChange(r *record, calls []Call) *change {
	ch := &change{record: r, state: v.Unclaimed, calls: calls}
	if len(calls) > 0 {
		ch.call, ch.state, ch.Label = calls[0].ID, calls[0].State, cmp.Or(calls[0].Label, r.Label)
	}
	for _, call := range slices.Backward(calls) {
		if call.Wrote && ch.state == Ready {
			ch.state = call.State
			break
		}
	}
	switch {
	case r.Outcome == applied:
		ch.state = Applied
	case r.Outcome == discarded:
		ch.state = Discarded
	case r.Purpose == forResolution && r.Saved.Commit != "" && len(r.unresolved()) == 0:
		ch.state = Ready
	case r.Purpose == forResolution:
		ch.state = Unfinished
	}
	return ch
}

// linkResolutions makes each resolution that is ready stand in for its parts.
func linkResolutions(all []*change) {
	for _, resolution := range all {
		for _, part := range all {
			if resolution.open() && part.open() && slices.Contains(resolution.Replaces, part.Name) {
				resolution.parts = append(resolution.parts, part)
			}
		}
	}
	for _, resolution := range slices.Backward(all) {
		if resolution.state == Ready {
			for _, part := range resolution.parts {
				part.state = Superseded
			}
		}
	}
}

func (v Review) selectByName(all []*change, names []string) ([]*change, error) {
	if len(names) == 0 {
		return all, nil
	}
	chosen := map[*change]bool{}
	for _, name := range names {
		matches := matching(all, name)
		changedNothing := slices.ContainsFunc(v.Calls, func(call Call) bool {
			return call.Label == name || call.Name == name || isNumberOf(call.ID, name)
		})
		if len(matches) == 0 && !changedNothing {
			var labels []string
			for _, ch := range all {
				labels = append(labels, plaintext.Quote(ch.label()))
			}
			slices.Sort(labels)
			known := cmp.Or(plaintext.List(labels, 10), "none")
			return nil, fmt.Errorf("%w: %s; there are %s", ErrNoSuchChange, plaintext.Quote(name), known)
		}
		for _, ch := range matches {
			chosen[ch] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(ch *change) bool { return !chosen[ch] }), nil
}

// matching tries each meaning of a name in turn. A label that an edited script still uses means its present call.
func matching(all []*change, name string) []*change {
	for _, means := range []func(*change) bool{
		func(ch *change) bool {
			return slices.ContainsFunc(ch.calls, func(call Call) bool { return isNumberOf(call.ID, name) })
		},
		func(ch *change) bool { return ch.Name == name },
		func(ch *change) bool { return ch.Label == name && ch.open() && ch.state != Superseded },
		func(ch *change) bool { return ch.Label == name },
		func(ch *change) bool {
			return slices.ContainsFunc(ch.calls, func(call Call) bool { return call.Label == name })
		},
	} {
		if matches := slices.DeleteFunc(slices.Clone(all), func(ch *change) bool { return !means(ch) }); len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func isNumberOf(call uint32, name string) bool {
	return call != 0 && strconv.Itoa(int(call)) == strings.TrimPrefix(name, "#")
}

// captureAll reads the work of the open changes that lack it.
func captureAll(ctx context.Context, c *checkout, changes []*change) error {
	var records []*record
	changes = slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return !ch.open() || ch.work != nil })
	for _, ch := range changes {
		records = append(records, ch.record)
	}
	known, err := c.readRefs(ctx, records...)
	if err != nil {
		return err
	}
	// One that cannot be read does not stop the others, which a discard still needs.
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, ch := range changes {
		group.Go(func() (err error) {
			ch.work, err = captureWith(ctx, c, ch.record, known, false)
			partlyLost := err == nil && !ch.present() && ch.Saved.Untracked
			switch {
			case errors.Is(err, errLost) && ch.state == Superseded:
				ch.work = &work{} // no result rests on it, so it counts as empty
			case errors.Is(err, errLost), partlyLost && ch.state != Superseded:
				ch.state = Lost
			case err != nil && ch.state == Working && ctx.Err() == nil:
				// Its agent may have left it, or be in the middle of a git command.
			case err != nil:
				return fmt.Errorf("read the changes of %s: %w", plaintext.Quote(ch.label()), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// describeAll leaves out worktrees with no changed file.
func describeAll(ctx context.Context, c *checkout, changes []*change, patches *patchBudget) ([]*changesv1.Change, error) {
	// One git process compares a batch, whose patches are all in memory before any is left out.
	const batchSize = 16
	changes = slices.DeleteFunc(slices.Clone(changes), (*change).isEmpty)
	described := make([]*changesv1.Change, len(changes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for start := 0; start < len(changes); start += batchSize {
		group.Go(func() error {
			batch := changes[start:min(start+batchSize, len(changes))]
			files, err := c.files(ctx, batch, patches)
			if err != nil {
				return err
			}
			for i, ch := range batch {
				described[start+i] = ch.describe(files[ch])
			}
			return nil
		})
	}
	return described, group.Wait()
}

// Changes describes the named changes, or all.
func (v Review) Changes(ctx context.Context, names []string, withPatches bool) ([]*changesv1.Change, error) {
	c, selected, err := v.load(ctx, names)
	if err != nil {
		return nil, err
	}
	if err := captureAll(ctx, c, selected); err != nil {
		return nil, err
	}
	var patches *patchBudget
	if withPatches {
		patches = newPatchBudget(maxPatchBytes)
	}
	return describeAll(ctx, c, selected, patches)
}
