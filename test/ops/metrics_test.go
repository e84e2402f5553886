package ops_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/test/internal/site"
)

// wantSeries has Prometheus's own parser read a scrape, in which each text must begin a line.
func wantSeries(t *testing.T, scrape string, lines ...string) {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	site.Must(t, err)
	for _, line := range lines {
		if !strings.Contains(scrape, "\n"+strings.ReplaceAll(line, "MODEL", scriptedtest.ID)) {
			t.Errorf("no line begins with %q", line)
		}
	}
	if t.Failed() {
		t.Log(scrape)
	}
}

func TestMetricsFollowARun(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Setenv("QWEN_CODE_MAX_WORKFLOW_CONCURRENCY", "1")
	s.Model.On("write", scripted.Use("write_file", map[string]string{"file_path": "a.txt", "content": "a"}), scripted.Say("done"))
	s.Model.On("bad", scripted.Fail(400))
	s.Model.Once("busy", scripted.Fail(429))
	v := serve(t, s)
	if code, _ := fetch(t, "GET", v.URL+"/metrics", ""); code != http.StatusUnauthorized {
		t.Errorf("a scrape without the token got %d", code)
	}

	v.call("POST /v1/scripts/dry-run", `{"start": {"script": {"source": "await agent('made up')"}}}`)
	id := v.start(`await Promise.all([agent("write"), agent("bad"), agent("busy")])`, attended)
	v.await("/v1/runs/"+id, "wfap_1")
	wantSeries(t, v.call("GET /metrics", ""),
		"skein_runs_live 1\n", "skein_agents_running 1\n", "skein_agents_queued 2\n", `skein_run_requests_pending{kind="approval"} 1`,
		`skein_runs_ended_total{status="completed"} 0`)

	v.call("POST /v1/runs/"+id+"/requests/wfap_1", `{"approval": "APPROVAL_ONCE"}`)
	v.Await("run ended")
	wantSeries(t, v.call("GET /metrics", ""),
		"skein_runs_live 0\n", `skein_runs_started_total{mode="start"} 1`, `skein_runs_ended_total{status="completed"} 1`,
		`skein_agents_ended_total{outcome="completed"} 2`, `skein_agents_ended_total{outcome="failed"} 1`,
		`skein_model_requests_total{model="MODEL",outcome="ok"} 3`, `skein_model_requests_total{model="MODEL",outcome="throttled"} 1`,
		`skein_model_requests_total{model="MODEL",outcome="rejected"} 1`, `skein_model_request_duration_seconds_count{model="MODEL"} 5`,
		`skein_model_tokens_total{model="MODEL",type="input"} 300`, `skein_model_tokens_total{model="MODEL",type="output"} 30`,
		`skein_tool_calls_total{tool="write_file",outcome="ok"} 1`, `skein_limiter_limit{endpoint="127.0.0.1:`,
		`skein_grpc_calls_total{method="skein.runner.v1.RunnerService/StartRun",code="OK"} 1`, `skein_http_requests_total{method="GET",code="401"} 1`,
		"skein_journal_commit_duration_seconds_count ", "go_goroutines ")
}

func TestAScriptCannotMakeSeriesWithoutEnd(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	v.start("for (let i = 0; i < 70; i++) await agent('hi', {model: `m\"{${i}}é`})", "")
	v.Await("run ended")
	scrape := v.call("GET /metrics", "")
	wantSeries(t, scrape, `skein_model_requests_total{model="other",outcome="ok"} 6`)
	if n := strings.Count(scrape, "\nskein_model_requests_total{"); n != 65 {
		t.Errorf("%d series of requests, want 65", n)
	}
}

// split starts config, the runner and the rest as three processes.
func split(t *testing.T, s *site.Site) (config, runner, gateway *server) {
	config = serve(t, s, "config")
	s.Setenv("SKEIN_CONFIG_ADDRESS", config.URL)
	runner = serve(t, s, "runner")
	s.Setenv("SKEIN_RUNNER_ADDRESS", runner.URL)
	return config, runner, serve(t, s, "session", "projection", "gateway")
}

func TestEachServiceHasMetricsOfItsOwn(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Setenv("SKEIN_METRICS_ADDRESS", "127.0.0.1:0")
	config, runner, gateway := split(t, s)
	gateway.start(`await agent("hi")`, "")
	runner.Await("run ended")
	for v, want := range map[*server]string{
		config:  fmt.Sprintf("skein_grpc_calls_total{method=%q", "skein.config.v1.ConfigService/GetSnapshot"),
		runner:  `skein_runs_ended_total{status="completed"} 1`,
		gateway: `skein_http_requests_total{method="POST",code="200"} 1`,
	} {
		_, scrape := fetch(t, "GET", v.Await(`http://\S+/metrics`)[0], "")
		wantSeries(t, scrape, want)
	}
}
