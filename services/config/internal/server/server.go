// Package server answers the config service's calls. It reads the files for each, so a change on disk shows at once.
package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"unicode/utf8"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/settings"
	"github.com/skein/skein/services/config/internal/tokens"
)

// Server implements configv1.ConfigServiceServer.
type Server struct {
	configv1.UnimplementedConfigServiceServer
	StateDir string
	Environ  []string
	Log      *zap.Logger
	Tokens   *tokens.Store
}

func (s *Server) site(workspace string) (*settings.Site, error) {
	if !filepath.IsAbs(workspace) {
		return nil, fault.New(fault.ErrInvalid, "the workspace must be an absolute path, and is %q", workspace)
	}
	resolved, err := filepath.EvalSymlinks(workspace)
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "the workspace %s: %s", workspace, files.Cause(err))
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() || !utf8.ValidString(resolved) {
		return nil, fault.New(fault.ErrInvalid, "the workspace %s is not a folder with a UTF-8 name", workspace)
	}
	return settings.Locate(resolved, s.StateDir, s.Environ)
}

// atSite runs a handler that must work while the settings are broken.
func atSite[Response proto.Message](s *Server, workspace string, handle func(*settings.Site) (Response, error)) (none Response, _ error) {
	site, err := s.site(workspace)
	if err != nil {
		return none, toStatus(err)
	}
	response, err := handle(site)
	if err != nil {
		return none, toStatus(err)
	}
	repairText(response.ProtoReflect())
	return response, nil
}

// withSettings runs a handler on the settings as they are now.
func withSettings[Response proto.Message](
	s *Server, workspace string, handle func(*settings.Settings) (Response, error),
) (Response, error) {
	return atSite(s, workspace, func(site *settings.Site) (none Response, _ error) {
		loaded, err := settings.Load(site)
		if err != nil {
			return none, err
		}
		return handle(loaded)
	})
}

// toStatus keeps every message: each is about the caller's request or files.
func toStatus(err error) error {
	code := codes.FailedPrecondition
	switch {
	case errors.Is(err, fault.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, fault.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, fault.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, fault.ErrRefused):
		code = codes.PermissionDenied
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	return status.Error(code, plaintext.Valid(err.Error()))
}

// repairText makes a response fit to send. The files' contents are checked as they are read, but their names may be
// any bytes, and one odd name must not fail the whole call.
func repairText(message protoreflect.Message) {
	repaired := func(text protoreflect.Value) protoreflect.Value {
		return protoreflect.ValueOfString(plaintext.Valid(text.String()))
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch isText := field.Kind() == protoreflect.StringKind; {
		case field.IsMap(), !isText && field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				if item := value.List().Get(i); !isText {
					repairText(item.Message())
				} else if !utf8.ValidString(item.String()) {
					value.List().Set(i, repaired(item))
				}
			}
		case !isText:
			repairText(value.Message())
		case !utf8.ValidString(value.String()):
			message.Set(field, repaired(value))
		}
		return true
	})
}
