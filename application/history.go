package application

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// maxWindowEvents bounds the events read for one worker's availability.
const maxWindowEvents = domain.MaxPageSize

// History returns one page of the event log.
func (c *Coordinator) History(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	if err := cmp.Or(checkPage(query.Offset, query.Limit), checkAuthorities(query.Filter.Authorities)); err != nil {
		return domain.EventPage{}, err
	}
	return c.db.Events(ctx, query)
}

// LatestEvents returns, in one query, up to limit matching events for each of
// filter.Authorities, newest first.
func (c *Coordinator) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	// One more than a page lets a caller tell whether there is another.
	if err := cmp.Or(checkPage(0, max(limit-1, min(limit, 0))), checkAuthorities(filter.Authorities)); err != nil {
		return nil, err
	}
	return c.db.LatestEvents(ctx, filter, limit)
}

// Availability sums up each worker's statuses over the last window, in one
// query. The window is cut short to the events that retention keeps, and to a
// worker's latest 1,000 changes.
func (c *Coordinator) Availability(ctx context.Context, workers []domain.Worker, window time.Duration) ([]domain.Availability, error) {
	if window <= 0 {
		return nil, &domain.FieldError{Field: "window", Problem: "is not positive", Fix: "use one second or more"}
	}
	if len(workers) == 0 {
		return nil, nil
	}
	now := time.Now()
	since := now.Add(-min(window, c.config.EventRetention))
	filter := domain.EventFilter{Kinds: []domain.EventKind{domain.StatusEvent}, Authorities: authoritiesOf(workers), Since: since}
	latest, err := c.db.LatestEvents(ctx, filter, maxWindowEvents)
	if err != nil {
		return nil, err
	}
	availabilities := make([]domain.Availability, len(workers))
	for i, worker := range workers {
		events, from := slices.Clone(latest[worker.Authority]), since
		slices.Reverse(events)
		if len(events) == maxWindowEvents {
			from = events[0].At
		}
		availabilities[i] = domain.AvailabilityOf(worker, events, from, now)
	}
	return availabilities, nil
}
