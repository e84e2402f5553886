package model

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

var (
	dialer      = net.Dialer{Timeout: 20 * time.Second}
	copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}
)

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn}, nil
}

// bulkConn sends a long conversation in few system calls. The standard connection makes a new, small buffer for each request.
type bulkConn struct{ net.Conn }

func (c bulkConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
