//go:build full

package cluster_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// service is what `docker-compose config` makes of one entry.
type service struct {
	Build       *struct{ Dockerfile string }
	Command     []string
	Environment map[string]*string
	Healthcheck struct{ Test []string }
	Deploy      struct{ Replicas *int }
	Networks    map[string]struct{ Aliases []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
}

// readCompose resolves docker-compose.yml in this environment alone.
func readCompose(env []string) (map[string]service, error) {
	var complaints strings.Builder
	path := site.Repo("docker-compose.yml")
	config := exec.Command("docker-compose", "--file", path, "--env-file", "/dev/null", "config", "--format", "json")
	config.Env, config.Stderr = env, &complaints
	output, err := config.Output()
	if err != nil || complaints.Len() > 0 {
		return nil, fmt.Errorf("docker-compose config: %s(%v)", &complaints, err) //nolint:errorlint // it may be nil
	}
	var file struct{ Services map[string]service }
	return file.Services, json.Unmarshal(output, &file)
}

func TestComposeFile(t *testing.T) {
	root := t.TempDir()
	required := []string{"QWEN_SERVER_TOKEN=token", "POSTGRES_PASSWORD=password", "SKEIN_WORKSPACE=" + root}
	for i, left := range required {
		name, _, _ := strings.Cut(left, "=")
		_, err := readCompose(slices.Concat(site.Environ(root), required[:i], required[i+1:]))
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("without %s: %v; want it asked for", name, err)
		}
	}

	for profile, want := range map[string]struct{ services, temporal string }{
		"":        {"config gateway postgres projection runner session triggers", ""},
		"cluster": {"config gateway more-runners postgres projection runner session temporal triggers", "temporal:7233"},
	} {
		services, err := readCompose(slices.Concat(site.Environ(root), required, []string{"COMPOSE_PROFILES=" + profile, "OPENAI_API_KEY=key"}))
		site.Must(t, err)
		if got := strings.Join(slices.Sorted(maps.Keys(services)), " "); got != want.services {
			t.Errorf("profile %q has %s; want %s", profile, got, want.services)
		}
		if got := *services["runner"].Environment["SKEIN_TEMPORAL_ADDRESS"]; got != want.temporal {
			t.Errorf("under profile %q, Temporal is at %q; want %q", profile, got, want.temporal)
		}
		for name, s := range services {
			if len(s.Healthcheck.Test) == 0 {
				t.Errorf("%s has no health check", name)
			}
			if published := len(s.Ports) > 0; published != (name == "gateway") || published && s.Ports[0].HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %v; want only the gateway, on loopback", name, s.Ports)
			}
			if hasKey := s.Environment["OPENAI_API_KEY"] != nil; hasKey != (name == "config") {
				t.Errorf("%s has the model's key: %t", name, hasKey)
			}
		}
	}
}
