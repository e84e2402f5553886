package server

import (
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/tokens"
)

func (s *Server) CreateToken(ctx context.Context, r *configv1.CreateTokenRequest) (*configv1.CreateTokenResponse, error) {
	var expires time.Time
	if r.ExpireTime != nil {
		expires = r.ExpireTime.AsTime()
	}
	token, secret, err := s.Tokens.Create(r.Name, r.Role, expires, rpc.CallerOf(ctx).Name())
	if err != nil {
		return nil, toStatus(err)
	}
	s.logToken(ctx, "token created", token)
	return &configv1.CreateTokenResponse{Token: describeTokens(token)[0], Secret: secret}, nil
}

func (s *Server) ListTokens(context.Context, *configv1.ListTokensRequest) (*configv1.ListTokensResponse, error) {
	all, err := s.Tokens.List()
	if err != nil {
		return nil, toStatus(err)
	}
	return &configv1.ListTokensResponse{Tokens: describeTokens(all...)}, nil
}

func (s *Server) RevokeToken(ctx context.Context, r *configv1.RevokeTokenRequest) (*configv1.RevokeTokenResponse, error) {
	revoked, err := s.Tokens.Revoke(r.Token)
	if err != nil {
		return nil, toStatus(err)
	}
	for _, token := range revoked {
		s.logToken(ctx, "token revoked", token)
	}
	return &configv1.RevokeTokenResponse{Revoked: describeTokens(revoked...)}, nil
}

func (s *Server) Authenticate(_ context.Context, r *configv1.AuthenticateRequest) (*configv1.AuthenticateResponse, error) {
	person, err := s.Tokens.Find(func(token tokens.Token) bool {
		if r.GetName() != "" {
			return token.Name == r.GetName()
		}
		return token.Digest == r.GetDigest()
	})
	if err != nil {
		return nil, err // logged and not returned, as the caller is still a stranger
	}
	return &configv1.AuthenticateResponse{Person: person}, nil
}

func (s *Server) logToken(ctx context.Context, event string, token tokens.Token) {
	s.Log.Info(event, zap.String("id", token.ID), zap.String("name", token.Name), zap.String("role", token.Role),
		zap.String("actor", rpc.CallerOf(ctx).Name()))
}

func describeTokens(all ...tokens.Token) (described []*configv1.Token) {
	for _, t := range all {
		token := &configv1.Token{
			Id: t.ID, Name: t.Name, Role: accessv1.ParseRole(t.Role), CreateTime: timestamppb.New(t.Created), CreatedBy: t.CreatedBy,
		}
		if !t.Expires.IsZero() {
			token.ExpireTime = timestamppb.New(t.Expires)
		}
		described = append(described, token)
	}
	return described
}
