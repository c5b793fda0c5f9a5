package application

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// The values of a [CoordinatorConfig]'s zero fields.
const (
	DefaultPollInterval = 10 * time.Second
	// DefaultStaleAfter is when Backend.AI's own sweeper gives a record up.
	DefaultStaleAfter = 300 * time.Second
	// DefaultLossGrace is one and a half of a stock worker's heartbeats.
	DefaultLossGrace = 90 * time.Second
	// DefaultDirectTimeout is three direct heartbeats, as in Backend.AI.
	DefaultDirectTimeout  = 30 * time.Second
	DefaultEventRetention = 30 * 24 * time.Hour
	DefaultMaxRecords     = 250_000
)

// minInterval keeps a mistyped unit from becoming a busy loop.
const minInterval = 10 * time.Millisecond

// CoordinatorConfig configures a [Coordinator]. Only Store is required.
type CoordinatorConfig struct {
	Store ports.Database
	// Registries all serve ServiceGroup. With none, workers can only register directly.
	Registries   []ports.Registry
	ServiceGroup string
	// Sinks receive every event from the leader.
	Sinks []ports.Sink

	// Attach means that Store is also Backend.AI's database. It needs Liveness and Circuits.
	Attach   bool
	Liveness ports.BackendAILiveness
	Circuits ports.CircuitReader

	// Prober, if set, lets the leader probe the workers that run no announcer, and those
	// that also heartbeat to Backend.AI.
	Prober ports.Prober
	// ProbeInterval stretches to keep to 1,000 requests a second.
	ProbeInterval, ProbeTimeout time.Duration

	// PollInterval is the time between full listings.
	PollInterval time.Duration
	// StaleAfter is how long a record with no TTL or lease may keep one heartbeat.
	StaleAfter time.Duration
	// LossGrace is how long missing workers keep their status after a registry was
	// disturbed. It must exceed the workers' heartbeat interval.
	LossGrace time.Duration
	// DirectTimeout is how long a directly registered instance may be silent.
	DirectTimeout time.Duration
	DirectPhase   domain.DirectPhase
	// EventRetention is how long events, and so cursors, last.
	EventRetention time.Duration
	// MaxRecords bounds the records of one registry; a larger listing fails.
	MaxRecords int

	Log *slog.Logger
}

func (c CoordinatorConfig) withDefaults() CoordinatorConfig {
	c.ServiceGroup = cmp.Or(c.ServiceGroup, domain.DefaultServiceGroup)
	c.PollInterval = cmp.Or(c.PollInterval, DefaultPollInterval)
	c.ProbeInterval = cmp.Or(c.ProbeInterval, DefaultProbeInterval)
	c.ProbeTimeout = cmp.Or(c.ProbeTimeout, DefaultProbeTimeout)
	c.StaleAfter = cmp.Or(c.StaleAfter, DefaultStaleAfter)
	c.LossGrace = cmp.Or(c.LossGrace, DefaultLossGrace)
	c.DirectTimeout = cmp.Or(c.DirectTimeout, DefaultDirectTimeout)
	c.DirectPhase = cmp.Or(c.DirectPhase, domain.DirectEnabled)
	c.EventRetention = cmp.Or(c.EventRetention, DefaultEventRetention)
	c.MaxRecords = cmp.Or(c.MaxRecords, DefaultMaxRecords)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c
}

func (c CoordinatorConfig) validate() error {
	switch {
	case c.Store == nil:
		return refuse("database", "is missing", "set Store")
	case c.Attach && c.Liveness == nil:
		return refuse("backendai-redis", "is missing", "without it Backend.AI's coordinator would mark our workers LOST: name its liveness database")
	case c.Attach && c.Circuits == nil:
		return refuse("attach", "has no reader of circuits", "set one")
	case c.MaxRecords < 0:
		return refuse("max-records", "is negative", "use 1 or more")
	case c.DirectPhase == domain.DirectDisabled && len(c.Registries) == 0 && !c.Attach:
		return refuse("direct-registration", "is disabled and there is no registry, so no worker could join", "add a registry")
	}
	if address, twice := repeated(c.Registries, ports.Registry.Address); twice {
		return refuse("discovery", address+" is given twice", "remove one")
	}
	if name, twice := repeated(c.Sinks, ports.Sink.Name); twice {
		return refuse("webhook", name+" is given twice", "remove one")
	}
	if phase, err := domain.ParseDirectPhase(string(c.DirectPhase)); err != nil || phase != c.DirectPhase {
		return refuse("direct-registration", domain.Excerpt(string(c.DirectPhase))+" is not a phase", "use one of domain's DirectPhase constants")
	}
	return cmp.Or(
		longEnough("poll-interval", c.PollInterval),
		longEnough("probe-interval", c.ProbeInterval),
		longEnough("probe-timeout", c.ProbeTimeout),
		longEnough("stale-after", c.StaleAfter),
		longEnough("loss-grace", c.LossGrace),
		longEnough("direct-timeout", c.DirectTimeout),
		longEnough("event-retention", c.EventRetention),
	)
}

func longEnough(field string, d time.Duration) error {
	if d < minInterval {
		return refuse(field, fmt.Sprintf("%s is too short", d), fmt.Sprintf("use %s or more", minInterval))
	}
	return nil
}

func refuse(field, problem, fix string) error {
	return &domain.FieldError{Field: field, Problem: problem, Fix: fix}
}

func repeated[T any](items []T, nameOf func(T) string) (name string, twice bool) {
	seen := map[string]bool{}
	for _, item := range items {
		if name = nameOf(item); seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
