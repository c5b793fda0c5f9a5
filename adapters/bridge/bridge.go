// Package bridge stands in for the coordinator to one stock Backend.AI worker, so
// that the worker starts, and is discovered, with no change to its code.
//
// The worker's PUT gives the spec to announce, its PATCH is a sign of life and its
// DELETE its goodbye. None of the three reaches a coordinator; all else does.
// A stock worker aborts on any HTTP error at its start and reads its circuits
// only once, so that read is held open until a coordinator answers it, or a copy
// on disk can. A worker whose copy later proves wrong is withdrawn, as is one
// whose port stops answering.
//
// What the bridge knows is in one file, so a restart within the TTL goes unnoticed.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/upstream"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// defaultHeartbeat is a stock worker's own.
	defaultHeartbeat = 10 * time.Second
	// defaultSilence is how long Backend.AI's coordinator waits for a heartbeat.
	defaultSilence = 30 * time.Second
	// defaultMaxCopyAge spans an outage that somebody is attending to.
	defaultMaxCopyAge = time.Hour
)

// Config describes a bridge. Zero durations take their defaults.
type Config struct {
	// Guard checks the worker's token.
	Guard *access.Guard
	// Coordinators are the URLs, tried in order, of those that know the circuits.
	Coordinators []string
	// Secret is what the bridge itself shows to them.
	Secret string
	// StateFile is created if need be. It holds circuits, so only its owner can read it.
	StateFile string
	// MaxCopyAge is the age past which the copy of the circuits is not used; an hour.
	MaxCopyAge time.Duration
	// Silence is how long the worker may send nothing before it is withdrawn; 30 s.
	Silence time.Duration
	// Events, if set, tell which changes the worker has heard of. Without them, any
	// circuit of the copy that turns out to be gone is taken for a stale one.
	Events []ports.CircuitEvents

	// Probe, if set, returns a probe of the worker's API port. Once that has answered,
	// the worker is withdrawn while it fails, by the Announcer's HealthPolicy.
	Probe func(domain.Spec) ports.Probe

	// Announcer says where to announce; its Heartbeat defaults to 10 s. The worker
	// gives the record's authority and spec. The app filters, which a stock worker
	// cannot send, are added from here.
	Announcer application.AnnouncerConfig
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// Bridge is an [http.Handler] for the worker's coordinator_endpoint. It announces
// only while [Bridge.Run] runs.
type Bridge struct {
	config       Config
	log          *slog.Logger
	routes       *http.ServeMux
	coordinators coordinators
	proxy        *upstream.Proxy
	file         stateFile
	// inherited is the state as the last bridge left it.
	inherited state
	// changed wakes the announcement, doubted the copy's refresh, and restarted the probe.
	changed, doubted, restarted chan struct{}
	// cutOff means that no coordinator answered the last time.
	cutOff  atomic.Bool
	secrets secrets

	mu    sync.Mutex // guards the fields below
	state state
	// held counts the worker's open reads of its circuits, during which it is silent.
	held int
}

// New loads the state file and proves that it can be written. A config that
// cannot work is a [*domain.FieldError].
func New(config Config) (*Bridge, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.MaxCopyAge = cmp.Or(config.MaxCopyAge, defaultMaxCopyAge)
	config.Silence = cmp.Or(config.Silence, defaultSilence)
	config.Announcer.Heartbeat = cmp.Or(config.Announcer.Heartbeat, defaultHeartbeat)
	config.Announcer.Log = cmp.Or(config.Announcer.Log, config.Log)
	b := &Bridge{
		config:    config,
		log:       config.Log,
		secrets:   secrets{latest: config.Secret, workers: config.Secret},
		file:      stateFile{path: config.StateFile},
		changed:   make(chan struct{}, 1),
		doubted:   make(chan struct{}, 1),
		restarted: make(chan struct{}, 1),
	}
	b.routes = b.newRoutes()
	err := b.checkAnnouncer()
	if err != nil {
		return nil, err
	}
	if b.coordinators, err = newCoordinators(config.Coordinators, config.Secret); err != nil {
		return nil, err
	}
	if b.proxy, err = upstream.New(b.log, config.Coordinators[0], config.Coordinators[1:]...); err != nil {
		return nil, err
	}
	if b.state, err = b.file.load(); err != nil {
		b.log.Warn("the bridge's state cannot be read; a worker that is running must be restarted", "file", config.StateFile, "error", err)
	}
	b.state.resume(time.Now(), config.Silence)
	b.inherited = b.state
	if err := b.file.save(b.snapshot); err != nil {
		return nil, &domain.FieldError{Field: "data-dir", Problem: err.Error(), Fix: "name a directory that can be written"}
	}
	return b, nil
}

// checkAnnouncer finds now what would otherwise fail the worker's PUT.
func (b *Bridge) checkAnnouncer() error {
	if b.config.Announcer.Health != nil {
		return &domain.FieldError{Field: "health-url", Problem: "cannot be used with a bridge, which probes the worker's API port itself", Fix: "remove it"}
	}
	_, err := b.newAnnouncer(domain.Record{Authority: "any", Spec: domain.Spec{
		Hostname: "any", APIPort: 1, Protocol: domain.HTTP, FrontendMode: domain.WildcardMode, WildcardDomain: "any",
	}})
	return err
}

// Run announces the worker and refreshes the copy until ctx ends. It then says no
// goodbye for a worker that still runs: the next bridge takes its record over.
func (b *Bridge) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { b.keepCopy(ctx) })
	if b.config.Probe != nil {
		running.Go(func() { b.keepProbing(ctx) })
	}
	for _, events := range b.config.Events {
		running.Go(func() { events.Listen(ctx, b.overheard) })
	}
	err := b.keepAnnounced(ctx)
	stop()
	running.Wait()
	if err != nil {
		return fmt.Errorf("announce the bridged worker: %w", err)
	}
	return b.proxy.Close()
}

func (b *Bridge) snapshot() state {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// update changes the state, saves it, and lets the announcement follow it.
func (b *Bridge) update(change func(*state)) state {
	b.mu.Lock()
	change(&b.state)
	changed := b.state
	b.mu.Unlock()
	err := b.file.save(b.snapshot)
	if failed := b.file.failing.Swap(err != nil); err != nil && !failed {
		b.log.Warn("the bridge's state cannot be saved, so it may not survive a restart", "error", err)
	}
	wake(b.changed)
	return changed
}

func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
