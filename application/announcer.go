package application

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/announce"
)

// ErrHandOver stops [Announcer.Run] without a goodbye, when it is the cause with
// which the context is cancelled. The worker stays ALIVE for one TTL, in which
// another process can take its announcement over.
var ErrHandOver = errors.New("another process takes the announcement over")

// Announcer makes one worker known for as long as it runs. No failure of a registry
// or a coordinator stops it: it logs the change once, and retries.
type Announcer struct {
	config AnnouncerConfig
}

// NewAnnouncer returns a [*domain.FieldError] for a config that cannot work. It
// connects to nothing.
func NewAnnouncer(config AnnouncerConfig) (*Announcer, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &Announcer{config: config}, nil
}

// Run announces the worker until ctx ends, then says goodbye and returns nil.
// That takes 6 s at most, even if nothing answers. Call it once.
func (a *Announcer) Run(ctx context.Context) error {
	// A goodbye is final for an id, so each spell of health is a new instance.
	firstID := a.config.Record.InstanceID
	runInstance := func(ctx context.Context) {
		id := cmp.Or(firstID, uuid.NewString())
		firstID = ""
		a.runInstance(ctx, id)
	}
	if a.config.Health == nil {
		runInstance(ctx)
	} else {
		announce.WhileHealthy(ctx, a.config.Health, a.config.Heartbeat, a.config.Log, runInstance)
	}
	return nil
}

// runInstance gives each registry a goroutine, and direct registration one, so that
// none waits for another, in life or in saying goodbye.
func (a *Announcer) runInstance(ctx context.Context, id string) {
	c := a.config
	instance := announce.Instance{Record: c.Record, Heartbeat: c.Heartbeat, TTL: c.TTL, Log: c.Log.With("instance", id)}
	instance.Record.InstanceID = id
	if instance.Record.RegisteredAt.IsZero() {
		instance.Record.RegisteredAt = time.Now()
	}

	outage := announce.NewOutage()
	var paths []announce.Path
	for _, registry := range c.Stores {
		paths = append(paths, announce.ToRegistry(instance, registry, outage))
	}
	switch {
	case len(c.Coordinators) == 0 || c.Direct == DirectNever:
	case len(c.Stores) == 0 || c.Direct == DirectAlways:
		paths = append(paths, announce.Directly(instance, c.Coordinators))
	default:
		paths = append(paths, announce.AsFallback(instance, c.Coordinators, outage))
	}

	var running sync.WaitGroup
	for _, path := range paths {
		running.Go(func() {
			path.Keep(ctx)
			if !errors.Is(context.Cause(ctx), ErrHandOver) {
				path.Leave(context.WithoutCancel(ctx))
			}
		})
	}
	running.Wait()
}
