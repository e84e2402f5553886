package triggers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

// Editor makes the changes that admins ask for.
type Editor struct {
	Store      *store.Store
	Config     configv1.ConfigServiceClient
	Runner     runnerv1.RunnerServiceClient
	Dispatcher *Dispatcher
	Auditor    Auditor
	Log        *zap.Logger
}

// Create adds a trigger that the caller owns, or replaces one, and gives its id.
func (e *Editor) Create(ctx context.Context, req *triggersv1.CreateTriggerRequest) (id string, err error) {
	t, err := e.draft(ctx, req.GetWorkspace(), cmp.Or(req.GetSpec(), &triggersv1.Spec{}))
	if err != nil {
		return "", err
	}
	t.Secret = strings.TrimSpace(req.GetSecret())
	old, err := e.Store.ByName(ctx, t.GetTrigger().GetWorkspace(), t.Spec().GetName())
	if err == nil && req.GetReplace() {
		return old.ID(), e.change(ctx, old, "trigger.replace", func(c *store.Change) error { return replace(c, t) })
	}
	if err := checkSecret(t.Spec(), t.GetSecret()); err != nil {
		return "", err
	}
	if err := e.Store.Add(ctx, t, auditEntry(ctx, "trigger.create", t)); errors.Is(err, store.ErrExists) {
		return "", errorf(ErrExists, "there is a trigger named %s already; replace it, or choose another name", t.Spec().GetName())
	} else if err != nil {
		return "", err
	}
	e.report(ctx, t, "trigger.create")
	return t.ID(), nil
}

// draft checks a spec against the settings and the script, and makes a trigger of it.
func (e *Editor) draft(ctx context.Context, workspace string, spec *triggersv1.Spec) (t store.Trigger, err error) {
	spec.Name = foldName(spec.GetName())
	if err := checkSpec(spec); err != nil {
		return t, err
	}
	policy := spec.GetPolicy()
	settings, err := e.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{
		Workspace: workspace, Model: policy.GetModel(), ApprovalMode: policy.GetApprovalMode(), Allow: policy.GetAllow(),
	})
	if err != nil {
		return t, err
	}
	if err := checkCaps(policy, settings.GetSnapshot().GetCeilings()); err != nil {
		return t, err
	}
	workspace = settings.GetSnapshot().GetWorkspace()
	loaded, err := loadScript(ctx, e.Config, workspace, spec.GetWorkflow())
	if err != nil {
		return t, err
	}
	if err := e.checkScript(ctx, workspace, loaded); err != nil {
		return t, err
	}
	owner := rpc.CallerOf(ctx).Person
	t.StoredTrigger = &triggersv1.StoredTrigger{Trigger: &triggersv1.Trigger{
		Id: "trg_" + files.Digest([]byte(rand.Text()))[:24], Workspace: workspace, Spec: spec, Owner: owner, CreateTime: timestamppb.Now(),
	}}
	confirm(ctx, t, loaded)
	if t.OwnerHasToken, err = hasAdminToken(ctx, e.Config, owner); err != nil {
		return t, err
	}
	err = plan(&t, time.Now())
	return t, err
}

func (e *Editor) checkScript(ctx context.Context, workspace string, loaded *configv1.LoadWorkflowResponse) error {
	checked, err := e.Runner.CheckScript(ctx, &runnerv1.CheckScriptRequest{Workspace: workspace, Script: scriptOf(loaded)})
	if problems := checked.GetErrors(); len(problems) > 0 {
		return errorf(ErrInvalid, "%s", script.Describe(problems[0]))
	}
	return err
}

// scriptOf names the very bytes that were read, whatever becomes of the file.
func scriptOf(loaded *configv1.LoadWorkflowResponse) *runnerv1.Script {
	return &runnerv1.Script{Path: loaded.GetWorkflow().GetPath(), Source: new(loaded.GetSource())}
}

func confirm(ctx context.Context, t store.Trigger, loaded *configv1.LoadWorkflowResponse) {
	t.Source, t.Trigger.Digest, t.Trigger.ConfirmedBy = loaded.GetSource(), loaded.GetWorkflow().GetDigest(), rpc.CallerOf(ctx).Name()
}

func replace(c *store.Change, next store.Trigger) error {
	old := c.GetTrigger()
	next.Trigger.Id, next.Trigger.CreateTime, next.Trigger.Paused = old.GetId(), old.GetCreateTime(), old.GetPaused()
	if next.Spec().GetWebhook() != nil {
		next.Secret = cmp.Or(next.GetSecret(), c.GetSecret())
	}
	if err := checkSecret(next.Spec(), next.GetSecret()); err != nil {
		return err
	}
	c.Trigger = next
	return plan(&c.Trigger, time.Now())
}

// SetPaused pauses a trigger, or lets it go on from now.
func (e *Editor) SetPaused(ctx context.Context, t store.Trigger, paused bool) error {
	action := map[bool]string{true: "trigger.pause", false: "trigger.resume"}[paused]
	return e.change(ctx, t, action, func(c *store.Change) error {
		if c.GetTrigger().GetPaused() == paused {
			return nil
		}
		c.GetTrigger().Paused = paused
		return plan(&c.Trigger, time.Now())
	})
}

// Confirm accepts the script with this digest. If the owner has left, the caller takes their place.
func (e *Editor) Confirm(ctx context.Context, t store.Trigger, digest string) error {
	now, err := standingOf(ctx, e.Config, t)
	switch {
	case err != nil:
		return err
	case now.script == nil:
		return errorf(ErrRefused, "%s", now.blocked)
	case digest == "":
		return errorf(ErrInvalid, "give the digest of the script that was reviewed")
	case !strings.EqualFold(digest, now.script.GetWorkflow().GetDigest()):
		return errorf(ErrRefused, "that is not the digest of the script as it is now; review it again")
	}
	if err := e.checkScript(ctx, t.GetTrigger().GetWorkspace(), now.script); err != nil {
		return err
	}
	caller := rpc.CallerOf(ctx).Person
	hasToken, err := hasAdminToken(ctx, e.Config, caller)
	if err != nil {
		return err
	}
	return e.change(ctx, t, "trigger.confirm", func(c *store.Change) error {
		if c.Spec().GetWorkflow() != t.Spec().GetWorkflow() {
			return errorf(ErrRefused, "the trigger has just been replaced; review it again")
		}
		confirm(ctx, c.Trigger, now.script)
		if now.ownerLeft {
			c.GetTrigger().Owner, c.OwnerHasToken = caller, hasToken
		}
		return nil
	})
}

// Delete removes a trigger and its firings.
func (e *Editor) Delete(ctx context.Context, t store.Trigger) error {
	return e.change(ctx, t, "trigger.delete", (*store.Change).Delete)
}

func (e *Editor) change(ctx context.Context, t store.Trigger, action string, change func(*store.Change) error) error {
	err := e.Store.Change(ctx, t.ID(), func(c *store.Change) error {
		if err := change(c); err != nil {
			return err
		}
		t = c.Trigger
		if err := c.Audit(auditEntry(ctx, action, t)); err != nil {
			return err
		}
		return c.Save()
	})
	if err == nil {
		e.report(ctx, t, action)
		e.Dispatcher.Wake(t.ID())
	}
	return err
}

// report puts a committed change in the log and in the audit record.
func (e *Editor) report(ctx context.Context, t store.Trigger, action string) {
	logFor(e.Log, t).Info("trigger changed",
		zap.String("action", action), zap.String("digest", t.GetTrigger().GetDigest()), zap.String("actor", rpc.CallerOf(ctx).Name()))
	e.Auditor.Send(ctx)
}

func logFor(log *zap.Logger, t store.Trigger) *zap.Logger {
	return log.With(zap.String("trigger", t.Spec().GetName()), zap.String("workspace", t.GetTrigger().GetWorkspace()))
}
