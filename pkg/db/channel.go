package db

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// sendPace is the least time between a channel's sends, in which news under one key merges.
const sendPace = 25 * time.Millisecond

// Channel carries news of under 5 KB to the store's other users, with LISTEN and
// NOTIFY. News is lost while PostgreSQL is away, and on SQLite none travels.
type Channel struct {
	db           *DB
	name, sender string

	mu      sync.Mutex
	waiting map[string][]byte
	sending bool
}

// Channel returns one end of the channel with this name.
func (d *DB) Channel(name string) *Channel {
	return &Channel{db: d, name: name, sender: rand.Text()}
}

// Send does not wait. It replaces news that has not left yet under the same key.
func (c *Channel) Send(key string, news []byte) {
	if !c.db.Postgres() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[string][]byte{}
	}
	if c.waiting[key] = news; !c.sending {
		c.sending = true
		go c.flush()
	}
}

func (c *Channel) flush() {
	for ; ; time.Sleep(sendPace) {
		c.mu.Lock()
		batch := c.waiting
		c.waiting, c.sending = nil, batch != nil
		c.mu.Unlock()
		if batch == nil {
			return
		}
		for _, news := range batch {
			_, _ = c.db.Exec("SELECT pg_notify($1, $2)", c.name, c.sender+" "+base64.StdEncoding.EncodeToString(news))
		}
	}
}

// Listen hands over what the other ends send, until ctx ends.
func (c *Channel) Listen(ctx context.Context, heard func(news []byte)) {
	if c.db.Postgres() {
		_ = poll(ctx, func() bool {
			_ = c.listen(ctx, heard) // the connection was lost
			return false
		})
	}
}

func (c *Channel) listen(ctx context.Context, heard func([]byte)) error {
	session, err := c.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer endSession(session)
	return session.Raw(func(raw any) error {
		conn := raw.(*stdlib.Conn).Conn()
		if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{c.name}.Sanitize()); err != nil {
			return err
		}
		for {
			notification, err := conn.WaitForNotification(ctx)
			if err != nil {
				return err
			}
			sender, encoded, _ := strings.Cut(notification.Payload, " ")
			if news, err := base64.StdEncoding.DecodeString(encoded); err == nil && sender != c.sender {
				heard(news)
			}
		}
	})
}
