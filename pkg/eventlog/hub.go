package eventlog

import "sync"

// Hub passes news to those who watch a topic. A publisher never waits: a slow
// watcher gets the latest value for each key. The zero value works.
type Hub[T any] struct {
	mu     sync.Mutex
	topics map[string]map[*Mailbox[T]]struct{}
}

// Mailbox holds one watcher's news.
type Mailbox[T any] struct {
	// Ready receives after each Wake or Put, and merges those that come close together.
	Ready chan struct{}
	wants func(T) bool

	mu     sync.Mutex
	values []T
	index  map[string]int
}

// Subscribe starts a watch, which lasts until stop is called.
func (h *Hub[T]) Subscribe(topic string) (box *Mailbox[T], stop func()) {
	return h.SubscribeIf(topic, func(T) bool { return true })
}

// SubscribeIf is Subscribe for a watcher that wants only some of the topic's values.
func (h *Hub[T]) SubscribeIf(topic string, wants func(T) bool) (box *Mailbox[T], stop func()) {
	box = &Mailbox[T]{Ready: make(chan struct{}, 1), wants: wants}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.topics == nil {
		h.topics = map[string]map[*Mailbox[T]]struct{}{}
	}
	if h.topics[topic] == nil {
		h.topics[topic] = map[*Mailbox[T]]struct{}{}
	}
	h.topics[topic][box] = struct{}{}
	return box, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.topics[topic], box); len(h.topics[topic]) == 0 {
			delete(h.topics, topic)
		}
	}
}

// Watched reports whether anyone watches the topic.
func (h *Hub[T]) Watched(topic string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.topics[topic]) > 0
}

// Wake tells the topic's watchers to look again.
func (h *Hub[T]) Wake(topic string) { h.each(topic, (*Mailbox[T]).wake) }

// Publish gives the topic's watchers a value, which nobody may change afterwards.
func (h *Hub[T]) Publish(topic, key string, value T) {
	h.each(topic, func(box *Mailbox[T]) {
		if box.wants(value) {
			box.Put(key, value)
		}
	})
}

func (h *Hub[T]) each(topic string, tell func(*Mailbox[T])) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for box := range h.topics[topic] {
		tell(box)
	}
}

// Put adds a value, or replaces the one that waits under its key.
func (m *Mailbox[T]) Put(key string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i, waiting := m.index[key]; waiting {
		m.values[i] = value
		return
	}
	if m.index == nil {
		m.index = map[string]int{}
	}
	m.index[key] = len(m.values)
	m.values = append(m.values, value)
	m.wake()
}

// Take empties the mailbox.
func (m *Mailbox[T]) Take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := m.values
	m.values, m.index = nil, nil
	return values
}

func (m *Mailbox[T]) wake() {
	select {
	case m.Ready <- struct{}{}:
	default:
	}
}
