package mcptools

import (
	"context"

	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

type Set struct{}

func New(snapshot *configv1.Snapshot) *Set                                    { return &Set{} }
func (s *Set) Tools(ctx context.Context) (all []tools.Tool, warnings []string) { return nil, nil }
func (s *Set) Close()                                                         {}
