package application

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

// keepReadingLastSeen logs no failure, which the leader reports.
func (c *Coordinator) keepReadingLastSeen(ctx context.Context) {
	pace.Every(ctx, observeEvery, func() {
		ctx, cancel := context.WithTimeout(ctx, observedFor)
		defer cancel()
		ages, err := c.config.Liveness.Ages(ctx)
		now, times := time.Now(), make(map[string]time.Time, len(ages))
		for authority, age := range ages {
			times[authority] = now.Add(-max(age, 0))
		}
		if err == nil {
			c.lastSeen.Store(&times)
		}
	})
}

// LastSeenAt is the worker's own or, if that is later, its last heartbeat to Backend.AI's
// coordinator. It does no I/O.
func (c *Coordinator) LastSeenAt(w *domain.Worker) time.Time {
	if times := c.lastSeen.Load(); times != nil && (*times)[w.Authority].After(w.LastSeenAt) {
		return (*times)[w.Authority]
	}
	return w.LastSeenAt
}
