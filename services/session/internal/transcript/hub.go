package transcript

import "github.com/skein/skein/pkg/eventlog"

// Hub passes news to those who watch a topic.
type Hub[T any] = eventlog.Hub[T]

// Mailbox holds one watcher's news.
type Mailbox[T any] = eventlog.Mailbox[T]
