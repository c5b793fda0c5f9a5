package application

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/announce"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

// ErrHandOver stops [Announcer.Run] without a goodbye, when it is the cause with
// which the context is cancelled. The record drops its claim of a keepalive, so
// the worker stays ALIVE for one TTL, in which another process can take it over.
var ErrHandOver = errors.New("another process takes the announcement over")

// Announcer makes one worker known for as long as it runs. No failure of a registry
// or a coordinator stops it: it logs the change once, and retries.
type Announcer struct {
	config AnnouncerConfig
	record *announce.Current
	// paths are those of the last instance, and failed means that it ended in a failure.
	paths  []announce.Path
	failed bool
}

// NewAnnouncer returns a [*domain.FieldError] for a config that cannot work. It
// connects to nothing.
func NewAnnouncer(config AnnouncerConfig) (*Announcer, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &Announcer{config: config, record: announce.NewCurrent(config.Record, config.Reread, config.Log)}, nil
}

// Run announces the worker until ctx ends, then says goodbye and returns nil.
// That takes 6 s at most, even if nothing answers. Call it once. The cause with which
// ctx is cancelled can be [ErrHandOver], or a [Failure].
func (a *Announcer) Run(ctx context.Context) error {
	stopping, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { pace.Sleep(stopping, announce.MaxStop); giveUp() })()

	// A goodbye is final for an id, so each spell of health is a new instance.
	firstID, stopRepeating := a.config.Record.InstanceID, func() {}
	runInstance := func(spell context.Context) {
		stopRepeating()
		a.keepInstance(spell, cmp.Or(firstID, uuid.NewString()))
		firstID, a.failed, stopRepeating = "", reasonOf(spell) != "", a.RepeatGoodbye(ctx)
	}
	if a.config.Health == nil {
		runInstance(ctx)
	} else {
		health := a.config.newHealth(a.config.Health)
		health.Restarted, a.record.Watched = a.record.Outdated, true
		health.While(ctx, a.config.Log, runInstance)
	}
	if stopRepeating(); reasonOf(ctx) == "" && !errors.Is(context.Cause(ctx), ErrHandOver) {
		a.Excuse(stopping)
	}
	return nil
}

// Reread asks for a call of [AnnouncerConfig.Reread]. It is safe to call while Run runs.
func (a *Announcer) Reread() { a.record.Outdated.Raise() }

// keepInstance announces until spell ends. A changed record takes the instance over,
// so the worker is not LOST in between, unless it names another worker.
func (a *Announcer) keepInstance(spell context.Context, id string) {
	a.record.Update(spell)
	for changed := true; changed; {
		authority := a.record.Authority
		a.paths = a.newInstance(id)
		announcing, stop := context.WithCancelCause(spell)
		var keeping sync.WaitGroup
		keeping.Go(func() { onEach(a.paths, func(path announce.Path) { keep(announcing, path) }) })
		if changed = a.record.AwaitChange(spell); changed && a.record.Authority == authority {
			stop(ErrHandOver)
		} else if changed {
			id = uuid.NewString()
		}
		stop(context.Cause(spell))
		keeping.Wait()
	}
}

// RepeatGoodbye says the last goodbye again, in the background, to the registries that did not
// take it, until they have, ctx ends or stop is called. It is for a caller that outlives Run.
func (a *Announcer) RepeatGoodbye(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var repeating sync.WaitGroup
	for _, path := range a.paths {
		repeating.Go(func() { path.RepeatGoodbye(ctx) })
	}
	return func() { cancel(); repeating.Wait() }
}

// Excuse says that the worker's last failure was the start of a stop that was meant,
// with a plain goodbye. Run does so itself when it is stopped while the worker is withdrawn.
// Call it only after Run has returned, and any repeating has been stopped.
func (a *Announcer) Excuse(ctx context.Context) {
	if a.failed {
		onEach(a.paths, func(path announce.Path) { path.Leave(ctx, "") })
	}
	a.failed = false
}

// onEach gives each registry a goroutine, and direct registration one, so that
// none waits for another, in life or in saying goodbye.
func onEach(paths []announce.Path, do func(announce.Path)) {
	var running sync.WaitGroup
	for _, path := range paths {
		running.Go(func() { do(path) })
	}
	running.Wait()
}

func keep(ctx context.Context, path announce.Path) {
	if path.Keep(ctx); errors.Is(context.Cause(ctx), ErrHandOver) {
		path.HandOver(context.WithoutCancel(ctx))
	} else {
		path.Leave(context.WithoutCancel(ctx), reasonOf(ctx))
	}
}

func reasonOf(ctx context.Context) domain.Reason {
	withdrawal, _ := errors.AsType[announce.Withdrawal](context.Cause(ctx))
	return withdrawal.Reason
}

func (a *Announcer) newInstance(id string) []announce.Path {
	c := a.config
	instance := announce.Instance{Record: a.record.Record, Heartbeat: c.Heartbeat, TTL: c.TTL, Log: c.Log.With("instance", id)}
	instance.Record.InstanceID = id
	if c.Keepalive > 0 {
		instance.Keepalive, instance.Record.Keepalive = c.Keepalive, c.KeepaliveTimeout
	}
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
	return paths
}
