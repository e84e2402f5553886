package server

import (
	"context"
	"slices"
	"strings"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/settings"
)

func (s *Server) GetNoticeDestinations(
	context.Context, *configv1.GetNoticeDestinationsRequest,
) (*configv1.GetNoticeDestinationsResponse, error) {
	return atSite(s, "/", func(site *settings.Site) (*configv1.GetNoticeDestinationsResponse, error) {
		loaded, err := settings.Load(site.WithoutProject())
		if err != nil {
			return nil, err
		}
		response := &configv1.GetNoticeDestinationsResponse{Destinations: loaded.NoticeDestinations(), HomeDir: site.Home}
		if len(response.Destinations) > 0 {
			response.CommandEnv = loaded.CommandEnv()
		}
		response.Warnings = slices.DeleteFunc(loaded.Warnings(), func(warning string) bool {
			return !strings.Contains(warning, "skein.notices")
		})
		return response, nil
	})
}
