package sandbox

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestWhereReadsAreNotSupervisedANewHiddenFileStopsTheCommand(t *testing.T) {
	root := fspath.Real(t.TempDir())
	snapshot := &configv1.Snapshot{Workspace: root}
	l := New(snapshot)
	defer l.Close()
	g, err := l.newGuard(t.Context(), &backend{}, Command{Profile: &Profile{Root: root, Policy: rules.New(snapshot)}})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	close(ended)
	if err := g.awaitExposure(ended); err != nil {
		t.Error(err)
	}
	if err := os.WriteFile(root+"/.env", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := g.awaitExposure(nil); err == nil || !strings.HasPrefix(err.Error(), ".env was made") {
		t.Errorf("got %v", err)
	}
}
