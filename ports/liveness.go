package ports

import (
	"context"
	"time"
)

// BackendAILiveness is the table by which Backend.AI's own coordinator times
// its workers out. We never refresh it: our outage would become the fleet's.
type BackendAILiveness interface {
	// Ages returns, by authority, how long ago each worker last sent a heartbeat
	// to that coordinator.
	Ages(ctx context.Context) (map[string]time.Duration, error)
	// Forget removes those of the workers whose entries are still at least minAge
	// old, atomically, so that it never removes a new heartbeat.
	Forget(ctx context.Context, authorities []string, minAge time.Duration) error
}
