package ports

import (
	"context"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// AppReader is an optional part of a [CircuitReader]. Each call takes one statement.
type AppReader interface {
	// CountApps counts by authority, and leaves out workers without apps. With no
	// authorities it counts for all.
	CountApps(ctx context.Context, authorities []string) (map[string]domain.AppCount, error)
	// Apps returns, by authority and in order of id, up to limit of each worker's apps
	// whose id is above after.
	Apps(ctx context.Context, authorities []string, after uuid.UUID, limit int) (map[string][]domain.App, error)
}

// CapacityReader is an optional part of a [Database].
type CapacityReader interface {
	// Capacity is [domain.CapacityOf] the workers that match.
	Capacity(ctx context.Context, filter domain.WorkerFilter) ([]domain.Capacity, error)
}

// WholeUpdater is an optional part of a [Database] that can refuse a worker.
type WholeUpdater interface {
	// UpdateAll is Update, except that it commits nothing if any worker is refused.
	UpdateAll(ctx context.Context, authorities []string, decide Decide) (Commit, error)
}

// RefreshForcer is an optional part of a [Database].
type RefreshForcer interface {
	// ForceRefresh is a forced RequestRefresh that also sets the board's ForcedBy.
	ForceRefresh(ctx context.Context, actor string) (ticket int64, err error)
}
