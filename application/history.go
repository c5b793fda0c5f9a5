package application

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// maxWindowEvents bounds the events read for one worker's availability.
	maxWindowEvents = domain.MaxPageSize
	// eventsPerRead bounds the memory and the time of one query.
	eventsPerRead = 25_000
)

// History returns one page of the event log.
func (c *Coordinator) History(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	if err := cmp.Or(checkPage(query.Offset, query.Limit), checkAuthorities(query.Filter.Authorities)); err != nil {
		return domain.EventPage{}, err
	}
	return c.db.Events(ctx, query)
}

// LatestEvents returns up to limit matching events for each of
// filter.Authorities, newest first.
func (c *Coordinator) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	// One more than a page lets a caller tell whether there is another.
	if err := cmp.Or(checkPage(0, max(limit-1, min(limit, 0))), checkAuthorities(filter.Authorities)); err != nil {
		return nil, err
	}
	latest := map[string][]domain.Event{}
	err := c.eachLatest(ctx, filter, limit, func(authority string, events []domain.Event) {
		if len(events) > 0 {
			latest[authority] = events
		}
	})
	return latest, err
}

// eachLatest visits each of filter.Authorities with its latest events. It first asks for
// a few of each, which for most workers is all, so most calls take one query.
func (c *Coordinator) eachLatest(ctx context.Context, filter domain.EventFilter, limit int, visit func(string, []domain.Event)) error {
	const growth = 8
	rest := filter.Authorities
	for each := 0; len(rest) > 0; {
		each = min(limit, max(each*growth, eventsPerRead/len(rest), 1))
		var cut []string
		for filter.Authorities = range slices.Chunk(rest, eventsPerRead/max(each, 1)) {
			latest, err := c.db.LatestEvents(ctx, filter, each)
			if err != nil {
				return err
			}
			for _, authority := range filter.Authorities {
				if events := latest[authority]; len(events) < each || each == limit {
					visit(authority, events)
				} else {
					cut = append(cut, authority)
				}
			}
		}
		rest = cut
	}
	return nil
}

// Availability sums up each worker's statuses over the last window. The window is
// cut short to the events that retention keeps, and to a worker's latest 1,000 changes.
func (c *Coordinator) Availability(ctx context.Context, workers []domain.Worker, window time.Duration) ([]domain.Availability, error) {
	if window <= 0 {
		return nil, &domain.FieldError{Field: "window", Problem: "is not positive", Fix: "use one second or more"}
	}
	if len(workers) == 0 {
		return nil, nil
	}
	now := time.Now()
	since := now.Add(-min(window, c.config.EventRetention))
	places := map[string][]int{} // a worker may be given twice
	for i, worker := range workers {
		places[worker.Authority] = append(places[worker.Authority], i)
	}
	filter := domain.EventFilter{Kinds: []domain.EventKind{domain.StatusEvent}, Authorities: slices.Sorted(maps.Keys(places)), Since: since}
	availabilities := make([]domain.Availability, len(workers))
	err := c.eachLatest(ctx, filter, maxWindowEvents, func(authority string, latest []domain.Event) {
		events, from := slices.Clone(latest), since
		slices.Reverse(events)
		if len(events) == maxWindowEvents {
			from = events[0].At
		}
		for _, i := range places[authority] {
			availabilities[i] = domain.AvailabilityOf(workers[i], events, from, now)
		}
	})
	if err != nil {
		return nil, err
	}
	return availabilities, nil
}
