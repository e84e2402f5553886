package dirwatch

// Watcher is never made on macOS, whose notices come after a delay.
type Watcher struct{}

// New gives nil, so callers poll.
func New(string, Scope) *Watcher { return nil }

func (*Watcher) Add(string) bool  { return false }
func (*Watcher) Remove(string)    {}
func (*Watcher) Changes() Changes { return Changes{} }
func (*Watcher) Close()           {}
