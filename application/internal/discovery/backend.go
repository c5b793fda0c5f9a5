// Package discovery observes a registry, passes what it sees to the state machines
// of package liveness, and carries out what they return. It decides nothing.
//
// A [Backend] lives as long as the process, and probes its registry. A [Tracker]
// lives as long as a leadership, and lists, watches and reads it.
package discovery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	probeEvery = 500 * time.Millisecond
	// probeTimeout bounds how long a silent registry can look healthy.
	probeTimeout = 3 * time.Second
)

// Backend probes one registry. Followers probe too, so that whoever takes over
// has seen any outage that the dead leader could not record.
type Backend struct {
	name     string
	registry ports.Registry
	log      *slog.Logger
	// changed rings when the trust does, and disturbed when a hold starts.
	changed, disturbed pace.Bell
	noteDenial         sync.Once

	mu     sync.Mutex // guards the rest
	trust  liveness.Trust
	counts Counts
}

// Counts are totals since the process started.
type Counts struct {
	Listings, ListingFailures, CatchUps, Holds uint64
	// LastListing is how long the latest complete listing took, and LastCatchUp likewise.
	LastListing, LastCatchUp time.Duration
}

// NewBackend holds missing workers for grace after each disturbance of registry.
func NewBackend(name string, registry ports.Registry, grace time.Duration, log *slog.Logger) *Backend {
	return &Backend{
		name: name, registry: registry, trust: liveness.Trust{Grace: grace},
		log: log.With("source", string(registry.Source()), "address", registry.Address()),
	}
}

// Name is the backend's name in stored instances.
func (b *Backend) Name() string { return b.name }

// Counts returns the totals.
func (b *Backend) Counts() Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts
}

func (b *Backend) countListing(took time.Duration, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts.Listings++
	if err != nil {
		b.counts.ListingFailures++
	} else {
		b.counts.LastListing = took
	}
}

func (b *Backend) countCatchUp(took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts.CatchUps++
	b.counts.LastCatchUp = took
}

// Run probes the registry until ctx ends.
func (b *Backend) Run(ctx context.Context) {
	pace.Every(ctx, probeEvery, func() { b.probe(ctx) })
}

// probe asks the registry now, and returns the trust as it then stands.
func (b *Backend) probe(ctx context.Context) liveness.Trust {
	before := b.currentTrust().Identity
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	identity, err := b.registry.Probe(probeCtx)
	if ctx.Err() != nil {
		return liveness.Trust{Failure: ctx.Err()}
	}
	return b.update(func(trust *liveness.Trust) {
		if err != nil {
			trust.Failed(err, time.Now())
		} else if trust.Answered(before, identity, time.Now()) {
			b.counts.Holds++
			b.disturbed.Ring()
		}
	})
}

func (b *Backend) currentTrust() liveness.Trust {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trust
}

// update passes an observation to the trust, and announces what has changed.
func (b *Backend) update(observe func(*liveness.Trust)) liveness.Trust {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.trust
	observe(&b.trust)
	after := b.trust

	switch {
	case before.Failure == nil && after.Failure != nil:
		b.log.Warn("registry is unavailable; no worker will be judged missing from it", "error", after.Failure)
	case before.Failure != nil && after.Failure == nil:
		b.log.Info("registry answers again", "down_for", time.Since(before.FailingSince).Round(time.Millisecond))
	}
	switch {
	case after.HoldReason == before.HoldReason:
	case after.HoldReason != "":
		b.log.Warn("registry is in doubt; missing workers keep their status", "reason", after.HoldReason, "grace", after.Grace)
	default:
		b.log.Info("registry is trusted again")
	}
	if after.EvictedAt.Sub(before.EvictedAt) > after.Grace {
		b.log.Warn("registry evicts keys, so a missing worker is held before it is LOST; give it memory")
	}
	if errorText(after.Failure) != errorText(before.Failure) || !after.HoldUntil.Equal(before.HoldUntil) || after.Identity.Name != before.Identity.Name {
		b.changed.Ring()
	}
	return after
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
