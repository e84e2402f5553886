package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/proto/openapi"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// binding is a rule of http.yaml. One of its methods has a path.
type binding struct {
	Selector                      string
	Get, Post, Put, Patch, Delete string
	Additional                    []binding `yaml:"additional_bindings"`
}

func (b binding) path() string { return cmp.Or(b.Get, b.Post, b.Put, b.Patch, b.Delete) }

func (b binding) String() string {
	methods := map[string]string{b.Get: "GET", b.Post: "POST", b.Put: "PUT", b.Patch: "PATCH", b.Delete: "DELETE"}
	return methods[b.path()] + " " + b.path()
}

type route struct {
	binding
	rpc protoreflect.MethodDescriptor
	// comment is the RPC's, and starts with its name.
	comment string
}

func readRoutes(path string) (routes []route, _ error) {
	written, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ HTTP struct{ Rules []binding } }
	if err := yaml.Unmarshal(written, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	comments, err := rpcComments()
	if err != nil {
		return nil, err
	}
	for _, rule := range file.HTTP.Rules {
		found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(rule.Selector))
		rpc, isRPC := found.(protoreflect.MethodDescriptor)
		if !isRPC {
			return nil, fmt.Errorf("%s: %s is no RPC", path, rule.Selector)
		}
		comment := comments[string(rpc.Parent().Name()+"_"+rpc.Name())]
		if !strings.HasPrefix(comment, string(rpc.Name())+" ") {
			return nil, fmt.Errorf("%s has a route, so it needs a comment that starts with its name", rule.Selector)
		}
		routes = append(routes, route{rule, rpc, comment})
	}
	return routes, nil
}

// rpcComments are by Service_Method. The compiled descriptors have lost their comments, but the OpenAPI document has them.
func rpcComments() (map[string]string, error) {
	var document struct {
		Paths map[string]map[string]struct{ OperationID, Summary, Description string }
	}
	if err := json.Unmarshal([]byte(openapi.Document), &document); err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, operations := range document.Paths {
		for _, operation := range operations {
			comments[operation.OperationID] = operation.Summary + " " + operation.Description
		}
	}
	return comments, nil
}

func (r route) section() string {
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.path(), prefix) })
	}
	switch {
	case startsWith("/v1/runs", "/v1/watch/runs", "/v1/scripts"):
		return "run routes"
	case startsWith("/v1/session", "/v1/watch/sessions"):
		return "session routes"
	case startsWith("/v1/triggers"):
		return "trigger routes"
	case startsWith("/v1/workflows", "/v1/definitions", "/v1/extensions", "/v1/settings", "/v1/trust", "/workspace"):
		return "catalog routes"
	}
	return "server routes"
}

// fields are those of the request that the path leaves open.
func (r route) fields() (names []string) {
	all := r.rpc.Input().Fields()
	for i := range all.Len() {
		if field := all.Get(i); !r.pathSettles(field) {
			names = append(names, field.JSONName())
		}
	}
	return names
}

// pathSettles reports whether the path gives a field, or another of its oneof.
func (r route) pathSettles(field protoreflect.FieldDescriptor) bool {
	inPath := func(f protoreflect.FieldDescriptor) bool { return strings.Contains(r.path(), "{"+string(f.Name())+"}") }
	if oneof := field.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if inPath(oneof.Fields().Get(i)) {
				return true
			}
		}
	}
	return inPath(field)
}

func routeSections(routes []route) map[string]string {
	const aliases = "Qwen Code's routes"
	sections := map[string]string{aliases: tableHead("Route", "Same as")}
	for _, r := range routes {
		role := proto.GetExtension(r.rpc.Options(), accessv1.E_Role).(accessv1.Role)
		name, does, _ := strings.Cut(r.comment, " ")
		row := tableRow(code(r.String()), plaintext.EnumWord(role), code(name)+" "+prose(does), code(r.fields()...))
		sections[r.section()] = cmp.Or(sections[r.section()], tableHead("Route", "Role", "What it does", "Fields")) + row
		for _, alias := range r.Additional {
			sections[aliases] += tableRow(code(alias.String()), code(string(r.rpc.Name())))
		}
	}
	return sections
}
