package application

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/application/internal/discovery"
	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/lead"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/application/internal/view"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// electionEvery is how soon a follower notices that nobody leads.
const electionEvery = 500 * time.Millisecond

// Coordinator keeps the workers table true. Any number can share one database:
// all serve every method, and one at a time leads discovery.
type Coordinator struct {
	config  CoordinatorConfig
	db      ports.Database
	log     *slog.Logger
	started chan struct{}

	feed       *feed.Feed
	view       *view.View
	writer     *commit.Writer
	backends   []*discovery.Backend
	forwarders []*lead.Forwarder
	handlers   []func(context.Context, domain.Change)

	// Callers reach the database through these, so that a burst of them takes few connections.
	requests    *commit.Requests
	directBeats *commit.Heartbeats
	lookups     pace.Batcher[uuid.UUID, domain.Worker]
	refreshes   pace.Batcher[refreshRequest, int64]
	readiness   pace.Batcher[struct{}, ports.Board]

	// largePages has a token while one is read for a caller.
	largePages chan struct{}

	// appCounts and lastSeen are the latest readings of what only Backend.AI knows.
	appCounts atomic.Pointer[appCounts]
	lastSeen  atomic.Pointer[map[string]time.Time]

	// warned holds the authorities already named in a deprecation warning.
	warned sync.Map
}

// NewCoordinator returns a [*domain.FieldError] if config cannot work.
func NewCoordinator(config CoordinatorConfig) (*Coordinator, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	c := &Coordinator{config: config, db: config.Store, log: config.Log, started: make(chan struct{}), largePages: make(chan struct{}, 1)}
	outdated := pace.NewFlag()
	c.feed = feed.New(c.db, outdated)
	c.writer = &commit.Writer{Publish: c.feed.Publish, Log: c.log}
	if config.Attach {
		c.writer.Sharing = &commit.Sharing{Liveness: config.Liveness, Database: c.db}
	}
	c.directBeats = commit.NewHeartbeats(c.db, c.directTick(), c.log)
	c.view = view.New(c.db, c.feed, outdated, c.directBeats.Err, c.log)
	c.requests = commit.NewRequests(c.writer, c.db)
	c.readiness.Do = pace.Shared(c.db.Board)
	c.lookups.Do, c.refreshes.Do = c.findWorkers, c.requestRefresh
	for _, registry := range config.Registries {
		name := registry.Address() + "#" + config.ServiceGroup
		c.backends = append(c.backends, discovery.NewBackend(name, registry, config.LossGrace, c.log))
	}
	for _, sink := range config.Sinks {
		c.forwarders = append(c.forwarders, &lead.Forwarder{Sink: sink})
	}
	return c, nil
}

// Run works until ctx ends, and then returns nil. It waits out a database that
// is down, and returns an error only for one that can never be used. Call it once.
func (c *Coordinator) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	handlers := ctx // what they read is not our own work
	ctx = ports.WithOwnWork(ctx)
	for _, backend := range c.backends {
		loops.Go(func() { backend.Run(ctx) })
	}
	if err := c.prepare(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	head := c.feed.Head()
	for _, handler := range c.handlers {
		loops.Go(func() { c.serveHandler(handlers, handler, head) })
	}
	loops.Go(func() { c.view.Run(ctx) })
	loops.Go(func() { c.directBeats.Run(ctx) })
	if apps, ok := c.appReader(); ok {
		loops.Go(func() { c.keepCountingApps(handlers, apps) }) // not own work, which it would hold up
	}
	if c.config.Attach {
		loops.Go(func() { c.keepReadingLastSeen(ctx) })
	}
	close(c.started)
	c.campaign(ctx)
	return nil
}

// Started is closed once the database has been prepared.
func (c *Coordinator) Started() <-chan struct{} { return c.started }

// Ready returns nil if the database answers now, whatever the state of discovery.
func (c *Coordinator) Ready(ctx context.Context) error {
	_, err := c.readiness.Call(ctx, struct{}{})
	return err
}

// Writable returns nil unless this coordinator is known to be unable to save heartbeats.
// Its workers should then turn to another. It does no I/O.
func (c *Coordinator) Writable() error { return c.view.Writable() }

func (c *Coordinator) prepare(ctx context.Context) error {
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 2 * time.Second}
	for {
		err := c.db.Prepare(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			err = c.view.Update(ctx)
		case !errors.Is(err, domain.ErrUnavailable):
			return err
		default:
			c.view.NoteDatabase(err)
		}
		if err == nil || !pace.Sleep(ctx, retry.Next()) {
			return nil
		}
	}
}

// campaign leads whenever nobody else does.
func (c *Coordinator) campaign(ctx context.Context) {
	outage := pace.Outage{Log: c.log, Task: "take part in the election of a leader"}
	following := false
	pace.Every(ctx, electionEvery, func() {
		leadership, err := c.db.Lead(ctx)
		if errors.Is(err, ports.ErrNotLeader) {
			if !following {
				c.log.Info("following: another coordinator leads discovery")
			}
			following, err = true, nil
		}
		outage.Note(ctx, err)
		c.view.NoteElection(err)
		if leadership == nil || err != nil {
			return
		}
		following = false
		c.lead(ctx, leadership)
	})
}

func (c *Coordinator) lead(ctx context.Context, leadership ports.Leadership) {
	defer leadership.Resign()
	defer c.view.StepDown()
	c.log.Info("leading discovery")
	err := lead.Run(ctx, leadership, lead.Config{
		ServiceGroup: c.config.ServiceGroup, PollInterval: c.config.PollInterval, StaleAfter: c.config.StaleAfter,
		LossGrace: c.config.LossGrace, DirectTimeout: c.config.DirectTimeout, DirectBeats: c.directBeats,
		Retention: c.config.EventRetention, MaxRecords: c.config.MaxRecords,
		Prober: c.config.Prober, ProbeInterval: c.config.ProbeInterval, ProbeTimeout: c.config.ProbeTimeout,
		Database: c.db, Backends: c.backends, Forwarders: c.forwarders, Writer: c.writer, Feed: c.feed, View: c.view, Log: c.log,
	})
	if ctx.Err() == nil {
		c.log.Warn("no longer leading discovery", "error", err)
	}
}
