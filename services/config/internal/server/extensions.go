package server

import (
	"context"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/extensions"
	"github.com/skein/skein/services/config/internal/settings"
)

func withStore[Response proto.Message](s *Server, workspace string, handle func(*extensions.Store) (Response, error)) (Response, error) {
	return atSite(s, workspace, func(site *settings.Site) (none Response, _ error) {
		store, err := extensions.Open(site)
		if err != nil {
			return none, err
		}
		return handle(store)
	})
}

func (s *Server) ListExtensions(_ context.Context, r *configv1.ListExtensionsRequest) (*configv1.ListExtensionsResponse, error) {
	return withStore(s, r.Workspace, func(store *extensions.Store) (*configv1.ListExtensionsResponse, error) {
		response := &configv1.ListExtensionsResponse{Skipped: store.Skipped}
		for _, e := range store.All {
			contents, err := store.Read(e)
			if err != nil {
				return nil, err
			}
			response.Extensions = append(response.Extensions, contents.Extension)
		}
		return response, nil
	})
}

func (s *Server) InstallExtension(ctx context.Context, r *configv1.InstallExtensionRequest) (*configv1.InstallExtensionResponse, error) {
	return withStore(s, r.Workspace, func(store *extensions.Store) (*configv1.InstallExtensionResponse, error) {
		extension, installed, err := store.Install(ctx, r)
		if installed {
			s.Log.Info("extension installed", zap.String("name", extension.Name), zap.String("consent", extension.ConsentDigest))
		}
		return &configv1.InstallExtensionResponse{Extension: extension, NeedsConsent: !installed}, err
	})
}

func (s *Server) UpdateExtension(ctx context.Context, r *configv1.UpdateExtensionRequest) (*configv1.UpdateExtensionResponse, error) {
	return withStore(s, r.Workspace, func(store *extensions.Store) (*configv1.UpdateExtensionResponse, error) {
		extension, updated, err := store.Update(ctx, r.Name, r.Consent)
		if updated {
			s.Log.Info("extension updated", zap.String("name", extension.Name), zap.String("consent", extension.ConsentDigest))
		}
		return &configv1.UpdateExtensionResponse{Extension: extension, NeedsConsent: !updated}, err
	})
}

func (s *Server) EnableExtension(_ context.Context, r *configv1.EnableExtensionRequest) (*configv1.EnableExtensionResponse, error) {
	return withStore(s, r.Workspace, func(store *extensions.Store) (*configv1.EnableExtensionResponse, error) {
		return &configv1.EnableExtensionResponse{}, store.Enable(r.Name, r.Enabled, r.Scope)
	})
}

func (s *Server) UninstallExtension(
	_ context.Context, r *configv1.UninstallExtensionRequest,
) (*configv1.UninstallExtensionResponse, error) {
	return withStore(s, r.Workspace, func(store *extensions.Store) (*configv1.UninstallExtensionResponse, error) {
		return &configv1.UninstallExtensionResponse{}, store.Uninstall(r.Name)
	})
}
