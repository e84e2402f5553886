package rest_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// BenchmarkHugeRequests gives a new server's peak memory when it has refused them.
func BenchmarkHugeRequests(b *testing.B) {
	script := `{"script": {"source": "` + strings.Repeat("x", 40e6) + `"}}`
	for _, c := range []struct {
		name, route, body string
		atOnce, status    int
	}{
		{"none", "", "", 0, 0},
		{"script", "POST /v1/runs", script, 1, 400},
		{"16 scripts", "POST /v1/runs", script, 16, 400},
		{"prompt", "POST /v1/sessions/unknown/prompt", prompt(strings.Repeat("x", 45e6)), 1, 404},
	} {
		b.Run(c.name, func(b *testing.B) {
			v := serve(b, site.New(b))
			for b.Loop() {
				var callers sync.WaitGroup
				for range c.atOnce {
					callers.Go(func() { v.call(c.route, c.body).want(c.status, "") })
				}
				callers.Wait()
			}
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", v.Cmd.Process.Pid))
			site.Must(b, err)
			var kib float64
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			_, err = fmt.Sscan(peak, &kib)
			site.Must(b, err)
			b.ReportMetric(kib/1024, "peak-MiB")
		})
	}
}
