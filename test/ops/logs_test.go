package ops_test

import (
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestLogsAsJSON(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Setenv("SKEIN_LOG_FORMAT", "json")
	v := serve(t, s)
	id := v.start(`throw new Error("private words")`, "")
	v.Await("run ended")
	var said []string
	for text := range strings.Lines(v.stop().Stderr) {
		var line struct{ Time, Level, Msg, Run, Status string }
		if err := json.Unmarshal([]byte(text), &line); err != nil || line.Time == "" || strings.Contains(text, "private") {
			t.Errorf("the line %q: %v", text, err)
		}
		if line.Run == id {
			said = append(said, line.Level+" "+line.Msg+" "+line.Status)
		}
	}
	if got := strings.Join(said, ","); got != "info run started ,info run ended failed" {
		t.Errorf("the run's lines are %q", got)
	}
}

func TestTheLevelOfACommandsLog(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	if output := s.RunScript(`return 1`).Want(0).Stderr; strings.Contains(output, "run ended") {
		t.Errorf("it logs unasked:\n%s", output)
	}
	s.Setenv("SKEIN_LOG_LEVEL", "INFO")
	s.RunScript(`return 1`).Want(0, "run ended")
	s.Setenv("SKEIN_LOG_LEVEL", "loud")
	s.Run("runs").Want(2, "SKEIN_LOG_LEVEL")
}

const (
	modelKey   = "sk-the-model-key"
	dbPassword = "the-db-password"
)

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	for _, secret := range []string{modelKey, token, dbPassword} {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows %s:\n%s", where, secret, text)
		}
	}
}

func TestNoSecretIsRecorded(t *testing.T) { recordsNoSecret(t, site.New(t), modelKey+" "+token) }

// recordsNoSecret has an endpoint, a model, a script and a client each quote the secrets.
func recordsNoSecret(t *testing.T, s *site.Site, secrets string) {
	t.Parallel()
	c := collect(t, s, "http/protobuf")
	s.Setenv("OPENAI_API_KEY", modelKey)
	s.Setenv("SKEIN_LOG_LEVEL", "debug")
	s.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization Bearer collector-credential")
	s.Model.On("leak", scripted.Use("run_shell_command", map[string]string{"command": "touch " + secrets}), scripted.Say(secrets))
	s.Model.On("locked", scripted.Reply{Status: 401, Text: "wrong key " + secrets})
	v := serve(t, s)
	id := v.start(`export const meta = {name: "`+secrets+`", description: "d"}
		await agent("leak", {model: "`+modelKey+`"}); await agent("locked")`, attended, "Skein-Actor", token)
	v.await("/v1/runs/"+id, "wfap_1")
	v.call("POST /v1/runs/"+id+"/requests/wfap_1?token="+token, `{"approval": "APPROVAL_RUN"}`)
	v.Await("run ended.*paused")
	fetch(t, "GET", v.URL+"/v1/runs/"+token, "", "Authorization", "Bearer "+token)

	record := v.call("GET /v1/audit", "")
	if !strings.Contains(record, "touch [redacted] [redacted]") {
		t.Errorf("the command is missing from %s", record)
	}
	wantNoSecret(t, "the audit record", record)
	wantNoSecret(t, "a metric", v.await("/metrics", "bad_key"))
	log := v.stop().Stderr
	wantNoSecret(t, "the log", log)
	if !strings.Contains(log, "OTEL_") || strings.Contains(log, "collector-credential") {
		t.Errorf("a malformed header must be reported, and not quoted:\n%s", log)
	}
	if !strings.Contains(c.received(), "bad_key") {
		t.Error("the failure has no span")
	}
	wantNoSecret(t, "a span", c.received())
}

func TestADatabaseThatFailsShowsNoPassword(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	site.Must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	at := listener.Addr().String()

	s := site.New(t)
	for _, address := range []string{
		"postgres://skein:" + dbPassword + "@" + at + "/skein?sslmode=wrong",
		"postgres://skein:" + dbPassword + "%zz/@" + at + "/skein",
		"postgres://" + at + "/skein?password=" + dbPassword + "&connect_timeout=x",
	} {
		s.Setenv("SKEIN_DATABASE_URL", address)
		wantNoSecret(t, "an error", s.Run("runs").Want(1, "PostgreSQL").Stderr)
	}
	s.Setenv("SKEIN_DATABASE_URL", "postgres://skein:"+dbPassword+"@"+at+"/"+dbPassword)
	waiting := s.Start("serve", "--port", "0")
	waiting.Await("waiting for the database.*\n")
	wantNoSecret(t, "the log", waiting.Output())
}
