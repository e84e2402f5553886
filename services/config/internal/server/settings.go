package server

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/catalog"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/settings"
	"github.com/skein/skein/services/config/internal/trust"
)

// snapshot reads everything, after which the settings know all that was dropped.
func snapshot(loaded *settings.Settings, r *configv1.GetSnapshotRequest) (*configv1.Snapshot, error) {
	// A model that comes with an executor is that program's, and the endpoint need not know it.
	model, executorsModel := r.GetModel(), ""
	if r.GetExecutor() != "" && loaded.DefaultExecutor(r.GetExecutor()) != "" {
		model, executorsModel = "", model
	}
	made, err := loaded.Snapshot(model, r.GetApprovalMode())
	if err != nil {
		return nil, err
	}
	loaded.AddExecutors(made, loaded.DefaultExecutor(r.GetExecutor()), executorsModel)
	if err := loaded.ApplyCeilings(made, r.GetApprovalMode(), r.GetAllow()); err != nil {
		return nil, err
	}
	made.Member = loaded.ForMember // it bears on what instructions may import
	if err := catalog.New(loaded).Complete(made); err != nil {
		return nil, err
	}
	if made.Warnings = loaded.Warnings(); made.Member {
		confineToMember(made)
	}
	return made, nil
}

func (s *Server) GetSnapshot(ctx context.Context, r *configv1.GetSnapshotRequest) (*configv1.GetSnapshotResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.GetSnapshotResponse, error) {
		if r.Checkout != "" {
			checkout, err := s.site(r.Checkout)
			if err != nil {
				return nil, err
			}
			site = checkout.AsCheckoutOf(site)
		}
		site.ForMember = rpc.CallerOf(ctx).Person.IsLimited()
		loaded, err := settings.Load(site)
		if err != nil {
			return nil, err
		}
		made, err := snapshot(loaded, r)
		return &configv1.GetSnapshotResponse{Snapshot: made}, err
	})
}

func explain(site *settings.Site, wholeProject bool) (*configv1.ExplainSettingsResponse, error) {
	loaded, err := settings.Load(site)
	if err != nil {
		return nil, err
	}
	made, err := snapshot(loaded, nil)
	if err == nil && wholeProject {
		err = catalog.New(loaded).Survey(made)
	}
	if err != nil {
		return nil, err
	}
	return &configv1.ExplainSettingsResponse{
		Settings: loaded.Explain(), Applied: loaded.Applied(), Dropped: loaded.Dropped(), Files: loaded.Files, Trusted: site.Trusted,
	}, nil
}

func (s *Server) ExplainSettings(_ context.Context, r *configv1.ExplainSettingsRequest) (*configv1.ExplainSettingsResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.ExplainSettingsResponse, error) {
		return explain(site, r.WholeProject)
	})
}

func (s *Server) SetSetting(_ context.Context, r *configv1.SetSettingRequest) (*configv1.SetSettingResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.SetSettingResponse, error) {
		file, key, err := site.Apply(settings.Change{Scope: r.Scope, Key: r.Key, ValueJSON: r.ValueJson, Append: r.Append})
		if err != nil {
			return nil, err
		}
		s.Log.Info("setting changed", zap.String("key", r.Key), zap.String("file", file))
		response := &configv1.SetSettingResponse{Path: file}
		now, err := explain(site, false)
		if err != nil {
			response.Warning = err.Error()
			return response, nil
		}
		response.Setting = now.Settings[slices.IndexFunc(now.Settings, func(setting *configv1.Setting) bool { return setting.Key == key })]
		if r.ValueJson != "" {
			response.Warning = whyNotInForce(r, response, now.Dropped)
		}
		return response, nil
	})
}

func whyNotInForce(r *configv1.SetSettingRequest, response *configv1.SetSettingResponse, dropped []*configv1.Dropped) string {
	for _, d := range dropped {
		if d.Source == response.Path && (strings.HasPrefix(d.Key+".", r.Key+".") || strings.HasPrefix(r.Key, d.Key+".")) {
			return d.Reason
		}
	}
	// A workspace's value that equals the one in force is dropped in silence, and is no cause for a warning.
	switch setting := response.Setting; {
	case slices.Contains(setting.Sources, response.Path), setting.ValueJson == r.ValueJson:
		return ""
	case len(setting.Sources) > 0:
		return setting.Sources[len(setting.Sources)-1] + " overrides it"
	case setting.Scope == settings.ScopeEnvironment:
		return "a variable overrides it"
	}
	return ""
}

func (s *Server) Grant(_ context.Context, r *configv1.GrantRequest) (*configv1.GrantResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.GrantResponse, error) {
		granted := rules.Split(r.Rule)
		if len(granted) == 0 {
			return nil, fault.New(fault.ErrInvalid, "the rule is empty")
		}
		change := settings.Change{Scope: settings.ScopeUser, Key: "permissions.allow", ValueJSON: plaintext.JSON(granted), Append: true}
		if site.Trusted && site.File(settings.ScopeWorkspace) != "" {
			change.Scope = settings.ScopeWorkspace
		}
		file, _, err := site.Apply(change)
		if err != nil {
			return nil, err
		}
		s.Log.Info("rule granted", zap.String("rule", r.Rule), zap.String("file", file))
		return &configv1.GrantResponse{Path: file}, nil
	})
}

func (s *Server) GetTrust(_ context.Context, r *configv1.GetTrustRequest) (*configv1.GetTrustResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.GetTrustResponse, error) {
		without, err := explain(site.Distrusting(), false)
		if err != nil {
			return nil, err
		}
		changes := slices.DeleteFunc(without.Dropped, func(d *configv1.Dropped) bool { return !d.AwaitsTrust })
		return &configv1.GetTrustResponse{
			Trust: &configv1.Trust{Workspace: site.Workspace, Trusted: site.Trusted, DecidedBy: site.TrustedBy, Changes: changes},
		}, nil
	})
}

func (s *Server) SetTrust(_ context.Context, r *configv1.SetTrustRequest) (*configv1.SetTrustResponse, error) {
	return atSite(s, r.Workspace, func(site *settings.Site) (*configv1.SetTrustResponse, error) {
		if err := trust.Set(s.StateDir, site.Workspace, r.Trusted); err != nil {
			return nil, err
		}
		s.Log.Info("trust recorded", zap.String("workspace", site.Workspace), zap.Bool("trusted", r.Trusted))
		return &configv1.SetTrustResponse{}, nil
	})
}
