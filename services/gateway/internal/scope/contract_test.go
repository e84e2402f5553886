package scope

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/skein/skein/proto/openapi"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

func TestACallHasARouteExactlyIfItDeclaresARole(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal([]byte(openapi.Document), &document); err != nil {
		t.Fatal(err)
	}
	var routed []string
	for _, operations := range document.Paths {
		for _, operation := range operations {
			routed = append(routed, operation.OperationID)
		}
	}
	public := 0
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if !strings.HasPrefix(file.Path(), "skein/") {
			continue
		}
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				method := methods.Get(j)
				hasRole := accessv1.RoleOf(method) != accessv1.Role_ROLE_UNSPECIFIED
				if hasRoute := slices.Contains(routed, operationID(method)); hasRole != hasRoute {
					t.Errorf("%s: declares a role: %v; has a route: %v", method.FullName(), hasRole, hasRoute)
				}
				if hasRole {
					public++
				}
			}
		}
	}
	if public == 0 {
		t.Error("no call is public")
	}
}

func operationID(method protoreflect.MethodDescriptor) string {
	return string(method.Parent().Name() + "_" + method.Name())
}
