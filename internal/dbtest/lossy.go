package dbtest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// Lossy puts a proxy in front of a database. After loseAnswer, the next COMMIT takes effect
// but its connection is cut before the answer, and the channel is closed.
func Lossy(t testing.TB, databaseURL string) (proxiedURL string, loseAnswer func() <-chan struct{}) {
	t.Helper()
	target, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var armed atomic.Pointer[chan struct{}]
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, target.Host, &armed)
		}
	}()
	proxied := *target
	proxied.Host = listener.Addr().String()
	return proxied.String(), func() <-chan struct{} {
		lost := make(chan struct{})
		armed.Store(&lost)
		return lost
	}
}

func relay(client net.Conn, address string, armed *atomic.Pointer[chan struct{}]) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	answer := make([]byte, 32<<10)
	for n, err := server.Read(answer); err == nil; n, err = server.Read(answer) {
		if bytes.Contains(answer[:n], []byte("COMMIT\x00")) {
			if lost := armed.Swap(nil); lost != nil {
				close(*lost)
				return
			}
		}
		_, _ = client.Write(answer[:n]) // the copy above sees a client that has gone
	}
}
