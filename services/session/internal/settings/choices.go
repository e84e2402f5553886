package settings

import (
	"cmp"
	"context"
	"strings"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/state"
)

// Choices changes what a person chooses for one session: its approval mode and its model.
type Choices struct {
	session      *state.Session
	reader       *Reader
	environments *Environments
	// modeChanged passes a new mode on to the session's runs. It is called with no lock held.
	modeChanged func()
}

// NewChoices returns the choices of the session that the environments belong to.
func NewChoices(environments *Environments, modeChanged func()) *Choices {
	return &Choices{session: environments.session, reader: environments.reader, environments: environments, modeChanged: modeChanged}
}

// ModeChange is a state.Change that can also switch the approval mode.
type ModeChange struct{ *state.Change }

// ChangeMode runs an edit that may call Switch. When it returns, the session's policies and live runs follow the mode.
func (ch *Choices) ChangeMode(edit func(ModeChange)) {
	ch.environments.update(func(c *state.Change) { edit(ModeChange{c}) })
	ch.modeChanged()
}

// Switch sets the mode, and the one that is to follow plan mode. It reports whether either changed.
func (c ModeChange) Switch(mode, afterPlan string) bool {
	previous := c.ApprovalMode
	if mode == previous && afterPlan == c.AfterPlan {
		return false
	}
	c.ApprovalMode, c.AfterPlan = mode, afterPlan
	c.Emit(sessionevent.ModeChanged{Previous: previous, Next: mode, AfterPlan: afterPlan})
	if mode == previous {
		return true
	}

	c.Activity.ModeChanges++
	if mode == rules.ModePlan {
		c.BeforePlan, c.Plan.Revision = previous, nil
	} else if revision := c.Plan.Revision; revision != nil && !revision.Approved {
		c.Plan.Revision = nil
	}
	c.Emit(sessionevent.CurrentMode{Mode: mode})
	return true
}

// SetMode is a change by hand. With planFirst it turns plan mode on, and keeps the mode for afterwards.
func (ch *Choices) SetMode(ctx context.Context, mode string, planFirst bool) (*sessionv1.SetApprovalModeResponse, error) {
	if strings.TrimSpace(mode) == "" {
		return nil, fault.Invalid("give a mode: plan, default, auto-edit or yolo")
	}
	mode, err := rules.ParseMode(mode)
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	// Broken settings stop every turn, and must not keep a person from leaving a mode meanwhile.
	snapshot, _ := ch.reader.Snapshot(ctx, ch.session.Record())
	if err := rules.CheckCeiling(snapshot.GetCeilings(), mode); err != nil {
		return nil, fault.Invalid("%v", err)
	}
	afterPlan := ""
	if planFirst && mode != rules.ModePlan {
		mode, afterPlan = rules.ModePlan, mode
	}
	set := &sessionv1.SetApprovalModeResponse{SessionId: ch.session.ID, Mode: mode, PlanExecutionMode: state.Optional(afterPlan)}
	ch.ChangeMode(func(c ModeChange) {
		set.Previous = c.ApprovalMode
		if !c.Switch(mode, afterPlan) {
			return
		}
		subject := set.Previous + " to " + mode
		if afterPlan != "" {
			subject += ", then " + afterPlan
		}
		c.Audit(ctx, &auditv1.Entry{Action: "session.mode", Subject: subject})
	})
	return set, nil
}

// SetModel chooses the model for later turns, subagents and runs. An empty name goes back to the settings' default.
func (ch *Choices) SetModel(ctx context.Context, requested string) (*sessionv1.SetModelResponse, error) {
	record := ch.session.Record()
	previous := record.Model
	record.Model = ""
	snapshot, err := ch.reader.Snapshot(ctx, record)
	if err != nil {
		return nil, err
	}
	chosen, _, err := model.Resolve(snapshot.Models, requested)
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	previous = cmp.Or(previous, snapshot.Models.DefaultModel)
	ch.session.Update(func(c *state.Change) {
		c.Model = chosen.Id
		if requested == "" {
			c.Model = ""
		}
		c.Emit(sessionevent.ModelChanged{Previous: previous, Next: chosen.Id})
	})
	return &sessionv1.SetModelResponse{SessionId: ch.session.ID, Model: chosen.Id, Previous: previous}, nil
}
