package application

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// observeEvery is how often an attached coordinator reads what only Backend.AI knows.
	observeEvery = 2 * time.Second
	// observedFor is how long such a reading is used.
	observedFor = 5 * observeEvery
	// manyApps is the number from which counting costs more than a page of workers does.
	manyApps = 5000
)

// appCounts is a count of every worker's apps.
type appCounts struct {
	at          time.Time
	byAuthority map[string]domain.AppCount
	total       int
}

// keepCountingApps spares pages, warnings and metrics a read of all circuits each.
func (c *Coordinator) keepCountingApps(ctx context.Context, apps ports.AppReader) {
	outage := pace.Outage{Log: c.log, Task: "count Backend.AI's apps"}
	pace.Every(ctx, observeEvery, func() {
		at := time.Now()
		byAuthority, err := apps.CountApps(ctx, nil)
		counts := &appCounts{at: at, byAuthority: byAuthority}
		for _, count := range byAuthority {
			counts.total += count.Open
		}
		if outage.Note(ctx, err); err == nil {
			c.appCounts.Store(counts)
		}
	})
}

func (c *Coordinator) appReader() (ports.AppReader, bool) {
	apps, ok := c.config.Circuits.(ports.AppReader)
	return apps, ok && c.config.Attach
}

// AppCounts counts the workers' apps, by authority; do not change the map. With over 5,000
// apps in all, the counts are a few seconds old. Without Attach its error is [domain.ErrAppsUnknown].
func (c *Coordinator) AppCounts(ctx context.Context, workers []domain.Worker) (map[string]domain.AppCount, error) {
	apps, ok := c.appReader()
	switch counts := c.appCounts.Load(); {
	case !ok:
		return nil, domain.ErrAppsUnknown
	case len(workers) == 0:
		return map[string]domain.AppCount{}, nil
	case counts != nil && counts.total > manyApps && time.Since(counts.at) < observedFor:
		return counts.byAuthority, nil
	}
	return apps.CountApps(ctx, authoritiesOf(workers))
}

// Apps returns up to limit of each worker's apps as they are now, by authority and in order of
// id, from the first whose id is above after. Without Attach its error is [domain.ErrAppsUnknown].
func (c *Coordinator) Apps(ctx context.Context, workers []domain.Worker, after uuid.UUID, limit int) (map[string][]domain.App, error) {
	apps, ok := c.appReader()
	switch {
	case !ok:
		return nil, domain.ErrAppsUnknown
	case len(workers) == 0:
		return map[string][]domain.App{}, nil
	}
	return apps.Apps(ctx, authoritiesOf(workers), after, limit)
}

// strandedApps does no I/O, so that a worker's warnings do not depend on Backend.AI's circuits.
func (c *Coordinator) strandedApps(authority string) (domain.Warning, bool) {
	counts := c.appCounts.Load()
	if counts == nil {
		return domain.Warning{}, false
	}
	return counts.byAuthority[authority].Warning()
}
