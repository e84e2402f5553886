package catalog

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/scriptfile"
)

// typesFile is what `skein new` puts beside a script for editors.
const typesFile = "skein.d.ts"

// Save stores a script under a name in a tier's .qwen folder.
func (c *Catalog) Save(request *configv1.SaveWorkflowRequest) (*scriptfile.File, error) {
	switch {
	case !scriptfile.ValidName(request.Name):
		return nil, fault.New(fault.ErrInvalid, "%q will not do: %s", request.Name, scriptfile.NameRule)
	case request.Tier != project && request.Tier != user:
		return nil, fault.New(fault.ErrInvalid, "the tier must be project or user")
	}
	if err := checkSource(request.Source); err != nil {
		return nil, err
	}
	// In the home folder the project's tier is the user's.
	roots := c.workflowRoots()
	r := roots[slices.IndexFunc(roots, func(r root) bool { return r.tier >= request.Tier })]
	dir, err := c.resolve(r)
	if files.Missing(err) {
		dir = fspath.Real(r.dir)
	} else if err != nil {
		return nil, err
	}
	if r.tier == project && !c.settings.Trusted && !fspath.Inside(c.settings.Workspace, dir) {
		return nil, fault.New(fault.ErrRefused, "%s leads outside the workspace, to %s", r.dir, dir)
	}
	path := filepath.Join(dir, request.Name+".js")
	err = files.Locked(c.settings.StateDir, func() error {
		for _, other := range roots {
			if taken := other.file(request.Name); taken != "" && other.tier == r.tier && !request.Replace {
				return fault.New(fault.ErrExists, "%s already exists", taken)
			}
		}
		if request.WithTypes {
			if err := files.Replace(filepath.Join(dir, typesFile), []byte(script.TypeDeclarations), 0o644); err != nil {
				return err
			}
		}
		return files.Replace(path, []byte(request.Source), 0o644)
	})
	if err != nil {
		return nil, err
	}
	return c.ByPath(path, false)
}

func checkSource(source string) error {
	switch {
	case strings.TrimSpace(source) == "":
		return fault.New(fault.ErrInvalid, "the script is empty")
	case len(source) > script.MaxSize:
		return fault.New(fault.ErrInvalid, "the script is over the limit of %d MiB", script.MaxSize>>20)
	}
	return nil
}

// StoreInline keeps a run's inline script among the generated ones, and returns its path.
func (c *Catalog) StoreInline(runID, source string) (string, error) {
	if runID == "" || len(runID) > 100 ||
		strings.ContainsFunc(runID, func(r rune) bool { return r != '_' && r != '-' && !isAlphanumeric(r) }) {
		return "", fault.New(fault.ErrInvalid, "%q is not a run id", runID)
	}
	if err := checkSource(source); err != nil {
		return "", err
	}
	path := filepath.Join(c.generatedDir(), "inline", runID+".js")
	if err := files.Replace(path, []byte(source), 0o600); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// generatedDir is where Qwen Code keeps this project's generated scripts.
func (c *Catalog) generatedDir() string {
	name := strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return '-'
	}, c.settings.Workspace)
	const longestFileName = 255
	if len(name) > longestFileName {
		name = files.Digest([]byte(c.settings.Workspace))
	}
	return filepath.Join(c.settings.RuntimeDir(), "projects", name, "workflows", "generated")
}

func (c *Catalog) isGenerated(path string) bool {
	dir, err := c.resolve(root{dir: c.generatedDir()})
	return err == nil && fspath.Inside(dir, path)
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}
