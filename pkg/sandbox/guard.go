package sandbox

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
)

// maxNoted bounds each list of what a command was refused.
const maxNoted = 100

// guard decides what one confined command may read and change, and notes what it was refused.
type guard struct {
	profile *Profile
	view    view
	rules   rules.FileRules
	dir     string
	// home and stateDir may be empty.
	home, stateDir string
	// began is from before anything was looked at for the view.
	began time.Time
	trees []restrictedTree
	// wholeRepositories are those shown with all their objects, by their git folders. Each says whether a newer object may be.
	wholeRepositories map[string]func(object string) bool
	// ownObjects holds the paths of the git objects that a program with an open profile has written, from what it could read.
	ownObjects sync.Map
	// cacheLayers has one for each overlay, by the cache's path.
	cacheLayers map[string]*cacheLayer
	// writeBlocked is closed at the first write that counts as blocked.
	writeBlocked chan struct{}
	// historyFiltered means that git lacks the objects of hidden files, and historyWithheld that it has none at all.
	historyFiltered, historyWithheld bool
	// objectRefused means that git was denied an object that came after the start.
	objectRefused atomic.Bool
	// setUpFailed means that the command never started.
	setUpFailed atomic.Bool

	mu sync.Mutex
	// writes always count as blocked. incidentalWrites count only if the output complains of them.
	writes, incidentalWrites []string
	unknownWrite             bool
	// requests are those that the proxy refused, each with its reason.
	requests []string
	// sockets are those of the host that it was refused, and programs the hidden ones that it tried to run.
	sockets, programs []string
	// leftLoopback is set once the command has tried to look up a name, or to reach another machine.
	leftLoopback  bool
	loopbackPorts []uint16
	cacheChanges  map[string]map[string]bool
}

func makeGuard(c Command, v view, fileRules rules.FileRules, l *layout) *guard {
	return &guard{
		profile: c.Profile, view: v, rules: fileRules, dir: c.Dir, home: l.home, stateDir: l.stateDir,
		began: time.Now(), writeBlocked: make(chan struct{}),
		wholeRepositories: map[string]func(string) bool{},
		cacheLayers:       map[string]*cacheLayer{}, cacheChanges: map[string]map[string]bool{},
	}
}

func (g *guard) MayChange(path string) bool {
	if mountPath, m := g.view.at(path); m.kind == overlay {
		g.noteCacheChange(mountPath, path)
	}
	if !g.MayChangeAttributes(path) {
		return false
	}
	if g.profile.Open && strings.Contains(path, "/objects/") {
		g.ownObjects.Store(path, true)
	}
	return true
}

// MayChangeAttributes keeps nothing of a cache: Go sets the time of each entry that it uses, and all would be copied.
func (g *guard) MayChangeAttributes(path string) bool {
	switch _, m := g.view.at(path); m.kind {
	case editable:
		return g.rules.Access(path) == rules.Writable
	case overlay, temporary, private, devices, processes:
		return true
	}
	return false
}

// LeavesOut is false in /tmp and the caches, where the command has files of its own.
func (g *guard) LeavesOut(path string) bool {
	_, m := g.view.at(path)
	return m.kind == empty && fspath.Exists(path)
}

// MayLink refuses a link in place of a folder that leads to a protected script, as it would lead to another.
func (g *guard) MayLink(path string) bool { return g.profile.Open || !g.rules.LeadsToScript(path) }

func (g *guard) Connecting(peer netip.AddrPort) {
	const dnsPort = 53
	g.mu.Lock()
	defer g.mu.Unlock()
	if ip := peer.Addr(); peer.Port() == dnsPort || !ip.IsLoopback() && !ip.IsUnspecified() {
		g.leftLoopback = true
	} else {
		g.loopbackPorts = note(g.loopbackPorts, peer.Port())
	}
}

func (g *guard) RefusedProgram(path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.programs = note(g.programs, path)
}

func (g *guard) RefusedSocket(path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sockets = note(g.sockets, path)
}

func (g *guard) refusedRequest(reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests = note(g.requests, reason)
}

func note[T comparable](list []T, item T) []T {
	if len(list) == maxNoted || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
