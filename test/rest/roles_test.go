package rest_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/skein/skein/proto/openapi"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	"github.com/skein/skein/test/internal/site"
)

// as is the same server for a person with a new token.
func (v *server) as(name, role string) *server {
	v.t.Helper()
	created := v.call("POST /v1/tokens", `{"name": "`+name+`", "role": "ROLE_`+strings.ToUpper(role)+`"}`).want(200, `{}`)
	return v.withToken(created.text("secret"))
}

func (v *server) withToken(token string) *server {
	announced := *v.Server
	announced.Token = token
	return &server{&announced, v.t, v.client}
}

// The ways in which the gateway and the runner turn a caller away. Any other outcome means that the call was let in.
const (
	letIn      = ""
	stranger   = "Unauthorized"
	lacksRole  = "role_required"
	notOwner   = "not_owner"
	notYours   = "session_not_found"
	notOffered = "not offered"
)

type caller struct {
	*server
	name string
	role accessv1.Role
	conn *grpc.ClientConn
}

// fieldFor gives the field of a call's request that names the resource. Where a request can name a run or a session,
// the service decides.
func fieldFor(resource accessv1.Resource, method protoreflect.MethodDescriptor) protoreflect.FieldDescriptor {
	field := resource.FieldIn(method.Input())
	ofSessions := method.Parent().Name() == "SessionService"
	if field != nil && method.Input().Oneofs().ByName("owner") != nil && ofSessions != (resource == accessv1.Resource_RESOURCE_SESSION) {
		return nil
	}
	return field
}

// wanted states the rule. The run and the session are ana's.
func (c caller) wanted(method protoreflect.MethodDescriptor) string {
	needed := accessv1.RoleOf(method)
	names := func(resource accessv1.Resource) bool { return fieldFor(resource, method) != nil }
	switch {
	case c.role == accessv1.Role_ROLE_UNSPECIFIED:
		return stranger
	case needed == accessv1.Role_ROLE_UNSPECIFIED:
		return notOffered
	case c.role < needed:
		return lacksRole
	case c.role == accessv1.Role_ROLE_ADMIN, c.name == "ana":
		return letIn
	case names(accessv1.Resource_RESOURCE_SESSION):
		return notYours
	case names(accessv1.Resource_RESOURCE_RUN) && needed > accessv1.Role_ROLE_VIEWER:
		return notOwner
	}
	return letIn
}

func TestEveryCallWithEveryRole(t *testing.T) {
	t.Parallel()
	t.Run("in one process", func(t *testing.T) { tryEveryCall(t, serve(t, site.Parallel(t))) })
	t.Run("split", func(t *testing.T) {
		t.Parallel()
		s := newSplit(t, "", "triggers")
		for _, service := range []string{"config", "runner", "triggers", "session", "projection"} {
			s.up(service)
		}
		v := s.up("gateway")
		awaitHealth(v)
		tryEveryCall(t, v)
	})
}

func tryEveryCall(t *testing.T, v *server) {
	callers := []caller{{server: v.withToken("skein_unknown"), name: "a stranger"}}
	for _, person := range [][2]string{{"vic", "viewer"}, {"bo", "member"}, {"ana", "member"}, {"ada", "admin"}} {
		callers = append(callers, caller{server: v.as(person[0], person[1]), name: person[0], role: accessv1.ParseRole(person[1])})
	}
	for i, c := range callers {
		callers[i].conn = c.dial(c.Token)
	}
	own := &belongings{owner: callers[3].server}
	routes := routesByOperation(t)

	for _, method := range allMethods() {
		operation := string(method.Parent().Name() + "_" + method.Name())
		for _, c := range callers {
			want := c.wanted(method)
			if got := c.tryGRPC(method, own.renew(want), want); got != want {
				t.Errorf("%s over gRPC as %s: %q, want %q", method.Name(), c.name, got, want)
			}
			for _, route := range routes[operation] {
				want := want
				// A filter by session is a query parameter, which this request leaves out.
				if want == notYours && !strings.Contains(route, "{sessionId}") {
					want = letIn
				}
				if got := c.tryHTTP(route, method, own.renew(want), want); got != want {
					t.Errorf("%s as %s: %q, want %q", route, c.name, got, want)
				}
				checkDeclaredRole(t, route, method)
			}
		}
	}
}

// checkDeclaredRole keeps a contract from giving a role more than the manual does.
func checkDeclaredRole(t *testing.T, route string, method protoreflect.MethodDescriptor) {
	role, changes := accessv1.RoleOf(method), !strings.HasPrefix(route, "GET ")
	isForAdmins := changes && (method.Parent().Name() == "ConfigService" || method.Parent().Name() == "TriggerService" ||
		strings.Contains(route, "settings")) || strings.Contains(route, "/tokens")
	if changes && role == accessv1.Role_ROLE_VIEWER || isForAdmins && role != accessv1.Role_ROLE_ADMIN {
		t.Errorf("%s is open to %s", route, role)
	}
}

// belongings are a run and an open session of one person's.
type belongings struct {
	owner        *server
	run, session string
	// used is set after a call that may have removed or closed them.
	used bool
}

func (b *belongings) renew(next string) *belongings {
	if b.run == "" || b.used && b.owner.get("/v1/runs/"+b.run).status != 200 {
		run := b.owner.start(`return 1`)
		b.owner.finish(run)
		b.run = strings.TrimPrefix(run, "/v1/runs/")
	}
	if b.session == "" || b.used && b.owner.get("/session/"+b.session+"/status").status != 200 {
		b.session = b.owner.session()
	}
	b.used = next == letIn
	return b
}

func allMethods() (all []protoreflect.MethodDescriptor) {
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := 0; i < file.Services().Len() && strings.HasPrefix(file.Path(), "skein/"); i++ {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				all = append(all, methods.Get(j))
			}
		}
	}
	return all
}

func routesByOperation(t *testing.T) map[string][]string {
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	site.Must(t, json.Unmarshal([]byte(openapi.Document), &document))
	routes := map[string][]string{}
	for path, operations := range document.Paths {
		for verb, operation := range operations {
			id := strings.TrimRight(operation.OperationID, "0123456789") // a second route of a call is numbered
			routes[id] = append(routes[id], strings.ToUpper(verb)+" "+path)
		}
	}
	return routes
}

// within bounds the wait for a stream that was let in, which may have nothing to say.
func (c caller) within(method protoreflect.MethodDescriptor, want string) (context.Context, context.CancelFunc) {
	if want == letIn && method.IsStreamingServer() {
		return context.WithTimeout(c.t.Context(), 100*time.Millisecond)
	}
	return context.WithTimeout(c.t.Context(), time.Minute)
}

func (c caller) tryGRPC(method protoreflect.MethodDescriptor, own *belongings, want string) string {
	ctx, cancel := c.within(method, want)
	defer cancel()
	request := dynamicpb.NewMessage(method.Input())
	for resource, id := range map[accessv1.Resource]string{accessv1.Resource_RESOURCE_RUN: own.run, accessv1.Resource_RESOURCE_SESSION: own.session} {
		if field := fieldFor(resource, method); field != nil {
			request.Set(field, protoreflect.ValueOfString(id))
		}
	}
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/"+string(method.Parent().FullName())+"/"+string(method.Name()))
	if err == nil {
		_ = stream.SendMsg(request) // RecvMsg gives the cause
		err = stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return refusalIn(info.GetReason())
		}
	}
	return map[codes.Code]string{codes.Unauthenticated: stranger, codes.Unimplemented: notOffered}[status.Code(err)]
}

func (c caller) tryHTTP(route string, method protoreflect.MethodDescriptor, own *belongings, want string) string {
	ctx, cancel := c.within(method, want)
	defer cancel()
	route = strings.NewReplacer(
		"{id}", own.run, "{runId}", own.run, "{sessionId}", own.session, "{cwd}", url.PathEscape(c.Workspaces[0]),
	).Replace(route)
	route = regexp.MustCompile(`\{.*?\}`).ReplaceAllString(route, "1")
	response, err := c.client.Do(c.request(route, http.NoBody).WithContext(ctx))
	if err != nil {
		return letIn
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return refusalIn(string(body))
}

func refusalIn(text string) string {
	for _, refusal := range []string{stranger, lacksRole, notOwner, notYours} {
		if text == refusal || strings.Contains(text, `:"`+refusal+`"`) {
			return refusal
		}
	}
	return letIn
}
