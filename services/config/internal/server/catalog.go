package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/catalog"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

func withCatalog[Response proto.Message](s *Server, workspace string, handle func(*catalog.Catalog) (Response, error)) (Response, error) {
	return withSettings(s, workspace, func(loaded *settings.Settings) (Response, error) { return handle(catalog.New(loaded)) })
}

func (s *Server) ListWorkflows(_ context.Context, r *configv1.ListWorkflowsRequest) (*configv1.ListWorkflowsResponse, error) {
	return withCatalog(s, r.Workspace, func(c *catalog.Catalog) (*configv1.ListWorkflowsResponse, error) {
		listing, err := c.List()
		if err != nil {
			return nil, err
		}
		response := &configv1.ListWorkflowsResponse{Skipped: listing.Skipped}
		for _, f := range listing.Workflows {
			response.Workflows = append(response.Workflows, f.Workflow)
		}
		return response, nil
	})
}

func (s *Server) LoadWorkflow(ctx context.Context, r *configv1.LoadWorkflowRequest) (*configv1.LoadWorkflowResponse, error) {
	return withSettings(s, r.Workspace, func(loaded *settings.Settings) (_ *configv1.LoadWorkflowResponse, err error) {
		var f *scriptfile.File
		switch c := catalog.New(loaded); {
		case r.GetName() != "":
			f, err = c.ByName(r.GetName())
		case r.GetPath() != "" && r.AnyPath && rpc.CallerOf(ctx).Person.IsLimited():
			f, err = membersScript(loaded, r.GetPath())
		case r.GetPath() != "":
			f, err = c.ByPath(r.GetPath(), r.AnyPath)
		default:
			err = fault.New(fault.ErrInvalid, "give a workflow's name or path")
		}
		if err != nil {
			return nil, err
		}
		if r.ForModel && f.ConsentOutdated {
			return nil, fault.New(fault.ErrRefused,
				"%s changed since the user consented to it; `skein extensions update %s` renews consent", f.Name, f.Extension)
		}
		return &configv1.LoadWorkflowResponse{Workflow: f.Workflow, Source: f.Source}, nil
	})
}

func (s *Server) ResolveName(_ context.Context, r *configv1.ResolveNameRequest) (*configv1.ResolveNameResponse, error) {
	return withCatalog(s, r.Workspace, func(c *catalog.Catalog) (*configv1.ResolveNameResponse, error) {
		name, lenient := c.NameOf(r.Path)
		return &configv1.ResolveNameResponse{Name: name, LenientOptions: lenient}, nil
	})
}

func (s *Server) SaveWorkflow(_ context.Context, r *configv1.SaveWorkflowRequest) (*configv1.SaveWorkflowResponse, error) {
	return withCatalog(s, r.Workspace, func(c *catalog.Catalog) (*configv1.SaveWorkflowResponse, error) {
		f, err := c.Save(r)
		if err != nil {
			return nil, err
		}
		return &configv1.SaveWorkflowResponse{Workflow: f.Workflow}, nil
	})
}

func (s *Server) StoreInlineScript(_ context.Context, r *configv1.StoreInlineScriptRequest) (*configv1.StoreInlineScriptResponse, error) {
	return withCatalog(s, r.Workspace, func(c *catalog.Catalog) (*configv1.StoreInlineScriptResponse, error) {
		path, err := c.StoreInline(r.RunId, r.Source)
		return &configv1.StoreInlineScriptResponse{Path: path}, err
	})
}

func (s *Server) ListDefinitions(_ context.Context, r *configv1.ListDefinitionsRequest) (*configv1.ListDefinitionsResponse, error) {
	return withCatalog(s, r.Workspace, func(c *catalog.Catalog) (*configv1.ListDefinitionsResponse, error) {
		set, err := c.Definitions()
		if err != nil {
			return nil, err
		}
		for _, agent := range set.Agents {
			// Hooks may hold secrets, and have not been admitted here.
			agent.SystemPrompt, agent.Hooks = "", nil
		}
		for _, skill := range set.Skills {
			skill.Body = ""
		}
		return &configv1.ListDefinitionsResponse{AgentTypes: set.AgentTypes(), Skills: set.Skills, Skipped: set.Skipped}, nil
	})
}
