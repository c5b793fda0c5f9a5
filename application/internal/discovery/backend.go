// Package discovery turns what a registry shows into evidence.
//
// A [Backend] lives as long as the process and knows whether its store is in
// doubt. A [Tracker] lives as long as a leadership: it lists and watches the
// store, and queues an instance's end only when the store is beyond doubt.
package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	probeEvery = 500 * time.Millisecond
	// stallAfter is a gap between answers that could cost a short-lived record its
	// life, whether the store stood still or we did.
	stallAfter = 2 * time.Second
	// probeTimeout bounds how long a silent store can look healthy.
	probeTimeout = 3 * time.Second
)

// Backend watches over one registry. Followers probe too, so that whoever takes
// over has seen any outage that the dead leader could not record.
type Backend struct {
	name     string
	registry ports.Registry
	grace    time.Duration
	log      *slog.Logger
	// changed rings when the doubt does, and disturbed when a hold starts.
	changed, disturbed pace.Bell

	mu         sync.Mutex // guards the rest
	identity   domain.RegistryIdentity
	answeredAt time.Time
	doubt      doubt
	// suspicion, if set, is the reason for a hold that starts at the next answer.
	suspicion string
	counts    Counts
}

// doubt is what is wrong with a store, now or lately.
type doubt struct {
	failure      error
	failingSince time.Time
	holdUntil    time.Time
	holdReason   string
}

// Counts are totals since the process started.
type Counts struct {
	Listings, ListingFailures, Holds uint64
	// LastListing is how long the latest complete listing took.
	LastListing time.Duration
}

// NewBackend holds missing workers for grace after each disturbance of registry.
func NewBackend(name string, registry ports.Registry, grace time.Duration, log *slog.Logger) *Backend {
	return &Backend{
		name: name, registry: registry, grace: grace,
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

// Run probes the store until ctx ends.
func (b *Backend) Run(ctx context.Context) {
	pace.Every(ctx, probeEvery, func() { b.probe(ctx) })
}

// probe asks the store now, and returns the doubt as it then stands.
func (b *Backend) probe(ctx context.Context) doubt {
	b.mu.Lock()
	known := b.identity // answers may overtake each other, so compare with what came before the question
	b.mu.Unlock()

	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	identity, err := b.registry.Probe(probeCtx)
	cancel()
	if ctx.Err() != nil {
		return doubt{failure: ctx.Err()}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); err != nil {
		b.failedLocked(err, now)
	} else {
		b.answeredLocked(known, identity, now)
	}
	return b.doubt
}

func (b *Backend) failedLocked(err error, now time.Time) {
	if b.doubt.failure == nil {
		b.log.Warn("discovery store is unavailable; no worker will be judged missing from it", "error", err)
		b.doubt.failingSince = now
	}
	if b.doubt.failure == nil || b.doubt.failure.Error() != err.Error() {
		b.changed.Ring()
	}
	b.doubt.failure = err
}

func (b *Backend) answeredLocked(known, identity domain.RegistryIdentity, now time.Time) {
	if b.doubt.failure != nil {
		b.log.Info("discovery store answers again", "down_for", now.Sub(b.doubt.failingSince).Round(time.Millisecond))
	}
	rewound := identity.Revision < known.Revision
	reason := b.disturbanceLocked(identity, rewound, now)
	if identity.Name != b.identity.Name || rewound || identity.Revision > b.identity.Revision {
		if b.identity.Name == "" {
			b.changed.Ring()
		}
		b.identity = identity
	}
	b.answeredAt, b.suspicion = now, ""
	b.doubt.failure, b.doubt.failingSince = nil, time.Time{}

	if reason != "" {
		if b.doubt.holdUntil.IsZero() || reason != b.doubt.holdReason {
			b.log.Warn("discovery store is in doubt; missing workers keep their status", "reason", reason, "grace", b.grace)
		}
		b.doubt.holdUntil, b.doubt.holdReason = now.Add(b.grace), reason
		b.counts.Holds++
		b.disturbed.Ring()
		b.changed.Ring()
	} else if !now.Before(b.doubt.holdUntil) {
		b.endHoldLocked()
	}
}

// disturbanceLocked says why records may be missing through no fault of their
// workers. It is empty if nothing has happened since the last answer.
func (b *Backend) disturbanceLocked(identity domain.RegistryIdentity, rewound bool, now time.Time) string {
	switch {
	case b.identity.Name != "" && identity.Name != b.identity.Name:
		if identity == (withdrawn{}).identity() {
			return "the store is no longer configured"
		}
		return "the store was restarted, flushed or failed over, or has evicted keys"
	case rewound:
		return "the store was restored to an earlier revision"
	case b.doubt.failure != nil:
		return "the store was unavailable"
	case !b.answeredAt.IsZero() && now.Sub(b.answeredAt) > stallAfter:
		return fmt.Sprintf("the store, or this coordinator, stalled for %s", now.Sub(b.answeredAt).Round(100*time.Millisecond))
	}
	return b.suspicion
}

func (b *Backend) endHold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endHoldLocked()
}

func (b *Backend) endHoldLocked() {
	if !b.doubt.holdUntil.IsZero() {
		b.log.Info("discovery store is trusted again")
		b.doubt.holdUntil, b.doubt.holdReason = time.Time{}, ""
		b.changed.Ring()
	}
}

func (b *Backend) currentDoubt() doubt {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.doubt
}

// inherit makes the next probe answer to what the last leader knew. ahead is how
// far the database's clock is ahead of ours.
func (b *Backend) inherit(memory domain.BackendMemory, hasInstances bool, ahead time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case memory.Identity.Name == "" && hasInstances:
		b.suspicion = "the store's identity was not recorded"
	case memory.Failing:
		b.suspicion = "the store was unavailable"
	}
	if memory.Identity.Name != "" && (memory.Identity.Name != b.identity.Name || memory.Identity.Revision > b.identity.Revision) {
		b.identity = memory.Identity
	}
	now := time.Now()
	if left := min(memory.HoldUntil.Add(-ahead).Sub(now), b.grace); left > 0 && now.Add(left).After(b.doubt.holdUntil) {
		b.doubt.holdUntil, b.doubt.holdReason = now.Add(left), memory.HoldReason
	}
}

// memory is what the next leader needs, on the database's clock.
func (b *Backend) memory(ahead time.Duration) domain.BackendMemory {
	b.mu.Lock()
	defer b.mu.Unlock()
	memory := domain.BackendMemory{
		Backend: b.name, Identity: b.identity, HoldReason: b.doubt.holdReason,
		Failing: b.doubt.failure != nil || b.suspicion != "",
	}
	if !b.doubt.holdUntil.IsZero() {
		memory.HoldUntil = b.doubt.holdUntil.Add(ahead).Round(0)
	}
	return memory
}
