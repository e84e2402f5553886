package site

import "encoding/json"

// Server is a running `skein serve`, with what it announced.
type Server struct {
	URL, Open, Token, ServiceURL string
	Workspaces                   []string

	*Process
}

// Serve starts a server on a free port, unless the arguments name one, and waits until it takes calls.
func (s *Site) Serve(args ...string) *Server {
	s.t.Helper()
	v := &Server{Process: s.Start(append([]string{"serve", "--json", "--port", "0"}, args...)...)}
	Must(s.t, json.Unmarshal([]byte(v.Await(`(?m)^\{"url".*\}$`)[0]), v))
	return v
}
