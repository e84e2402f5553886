package doctorcmd

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// finding is one thing that a file says.
type finding struct {
	Source      string `json:"source"`
	What        string `json:"what"`
	InForce     bool   `json:"inForce"`
	Reason      string `json:"reason,omitempty"`
	AwaitsTrust bool   `json:"awaitsTrust,omitempty"`
}

// surveyProject lists all that the files say, by file.
func surveyProject(ctx context.Context, app *cli.App) ([]finding, error) {
	found := []finding{}
	conn, workspace, err := app.Open(ctx, stack.Config)
	if err != nil {
		return found, err
	}
	request := &configv1.ExplainSettingsRequest{Workspace: workspace, WholeProject: true}
	explained, err := configv1.NewConfigServiceClient(conn).ExplainSettings(ctx, request)
	for _, a := range explained.GetApplied() {
		found = append(found, finding{Source: a.Source, What: a.Kind + " " + a.Name, InForce: true})
	}
	for _, d := range explained.GetDropped() {
		what := strings.TrimSpace(d.Key + " " + d.ValueJson)
		found = append(found, finding{Source: d.Source, What: what, Reason: d.Reason, AwaitsTrust: d.AwaitsTrust})
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.Source, b.Source) })
	return found, err
}

// checkProject shows the findings. The settings' check has given the reason if they could not be read.
func checkProject(snapshot *configv1.Snapshot, found []finding, err error) check {
	c := check{Name: "project", Status: passed}
	if err != nil {
		c.Status, c.Detail = skipped, "its files could not all be read: "+cli.Text(status.Convert(err).Message())
		return c
	}
	var lines []string
	inForce, source := 0, ""
	for _, f := range found {
		if f.Source != source {
			source = f.Source
			lines = append(lines, plaintext.OneLine(shownPath(snapshot, source)))
		}
		what := plaintext.ClipRunes(plaintext.OneLine(f.What), 200)
		if f.InForce {
			inForce++
			lines = append(lines, "  in force      "+what)
		} else {
			lines = append(lines, "  not in force  "+what+": "+plaintext.OneLine(f.Reason))
		}
		if f.AwaitsTrust {
			c.Status, c.Fix = warned, "skein trust shows what waits for trust, and asks."
		}
	}
	summary := fmt.Sprintf("%d in force and %d not, from the project's files and yours", inForce, len(found)-inForce)
	c.Detail = strings.Join(append([]string{summary}, lines...), "\n")
	return c
}

func shownPath(snapshot *configv1.Snapshot, path string) string {
	if relative, err := filepath.Rel(snapshot.GetWorkspace(), path); err == nil && fspath.Inside(snapshot.GetProjectRoot(), path) {
		return relative
	}
	if below, ok := fspath.Within(snapshot.GetHomeDir(), path); ok {
		return "~/" + below
	}
	return path
}
