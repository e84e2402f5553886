package rpc

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
)

func TestAListSharesTheCalls(t *testing.T) {
	var calls [2]atomic.Int32
	var addresses []string
	for i := range calls {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := NewServer(zap.NewNop(), Listening("token")...)
		Introspect(server, func(context.Context) (string, error) {
			calls[i].Add(1)
			return "", nil
		})
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		addresses = append(addresses, listener.Addr().String())
	}
	conn, err := Remote{Token: "token"}.Dial(strings.Join(addresses, ", "), Patient()...)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The first calls may all go to the replica that connected first.
	for deadline := time.Now().Add(time.Minute); calls[0].Load() < 3 || calls[1].Load() < 3; {
		if _, err := Probe(t.Context(), conn); time.Now().After(deadline) {
			t.Fatalf("the replicas got %d and %d calls: %v", calls[0].Load(), calls[1].Load(), err)
		}
	}
}

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"runner:4170": "http://runner:4170", "HTTPS://skein.example/": "https://skein.example:443", "[::1]:1/?token=a://b": "http://[::1]:1",
		"": "", "ftp://host": "", "http://host/path?token=secret": "", "host:port": "", "http://me:secret@host": "", "http://host/x#token=secret": "",
	} {
		parsed, err := parseAddress(address)
		if err == nil && parsed.Scheme+"://"+parsed.Host != want || err != nil && (want != "" || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gave %v, %v; want %q", address, parsed, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"runner:4170", "https://[::1]/?token=a", "host:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if parsed, err := parseAddress(address); err == nil && (parsed.Hostname() == "" || parsed.Port() == "") {
			t.Errorf("%q gave the host %q", address, parsed.Host)
		}
	})
}
