// Package announce keeps one instance of a worker known, along each path by
// which a coordinator can learn of it: a registry, or direct registration.
package announce

import (
	"context"
	"log/slog"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	requestTimeout = 3 * time.Second
	// MaxStop is for two requests: the one under way, and the goodbye.
	MaxStop = 2 * requestTimeout
	// minRenewalTimeout is enough to connect in, however fast the keepalive.
	minRenewalTimeout = 500 * time.Millisecond
	// maxRetryDelay is how long a returning registry or coordinator waits for us at most.
	maxRetryDelay = 5 * time.Second
)

// Instance is what to announce, and how often.
type Instance struct {
	Record         domain.Record
	Heartbeat, TTL time.Duration
	// Keepalive is the time between renewals; zero for none. Record has their timeout.
	Keepalive time.Duration
	Log       *slog.Logger
}

// slack is how late a heartbeat can be before the record expires.
func (i Instance) slack() time.Duration { return i.TTL - i.Heartbeat }

// Path is one way of making an instance known.
type Path interface {
	// Keep sends heartbeats until ctx ends. None is under way when it returns.
	Keep(ctx context.Context)
	// Leave says goodbye, once Keep has returned. After one with a reason, it may be
	// called again without.
	Leave(ctx context.Context, reason domain.Reason)
	// HandOver is instead of Leave, and lets the instance last without us for a while.
	HandOver(ctx context.Context)
}

func newBackoff(longest time.Duration) *pace.Backoff {
	longest = min(longest, maxRetryDelay)
	return &pace.Backoff{Min: longest / 16, Max: longest}
}
