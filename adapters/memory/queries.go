package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// all returns the workers by authority.
func (db *database) all() []domain.Worker {
	workers := make([]domain.Worker, 0, len(db.workers))
	for _, authority := range slices.Sorted(maps.Keys(db.workers)) {
		workers = append(workers, db.stored(authority).Worker)
	}
	return workers
}

// Workers implements [ports.Database].
func (s *Store) Workers(ctx context.Context, q domain.WorkerQuery) (domain.WorkerPage, error) {
	return transact(ctx, s, func(db *database) (domain.WorkerPage, error) {
		page := domain.WorkerPage{Cursor: db.board.Span.Head}
		workers := slices.DeleteFunc(db.all(), func(w domain.Worker) bool { return !q.Filter.Matches(w) })
		if q.WithCount {
			page.Count = len(workers)
		}
		workers = slices.DeleteFunc(workers, func(w domain.Worker) bool {
			return q.After != nil && compare(q.Order, w.SortKey(), *q.After) <= 0 ||
				q.Before != nil && compare(q.Order, w.SortKey(), *q.Before) >= 0
		})
		slices.SortFunc(workers, func(a, b domain.Worker) int { return compare(q.Order, a.SortKey(), b.SortKey()) })
		if q.FromEnd {
			slices.Reverse(workers)
		}
		page.Workers, page.More = window(workers, q.Offset, q.Limit)
		if q.FromEnd {
			slices.Reverse(page.Workers)
		}
		return page, nil
	})
}

func compare(order []domain.Order, a, b domain.SortKey) int {
	for _, key := range order {
		var c int
		switch key.Field {
		case domain.ByAuthority:
			c = cmp.Compare(a.Authority, b.Authority)
		case domain.ByHostname:
			c = cmp.Compare(a.Hostname, b.Hostname)
		case domain.ByStatus:
			c = cmp.Compare(a.Status, b.Status)
		case domain.ByStatusChangedAt:
			c = a.StatusChangedAt.Compare(b.StatusChangedAt)
		case domain.ByOccupiedSlots:
			c = cmp.Compare(a.OccupiedSlots, b.OccupiedSlots)
		case domain.ByNodes:
			c = cmp.Compare(a.Nodes, b.Nodes)
		case domain.ByCreatedAt:
			c = a.CreatedAt.Compare(b.CreatedAt)
		}
		if key.Descending {
			c = -c
		}
		if c != 0 {
			return c
		}
	}
	return cmp.Compare(a.Authority, b.Authority)
}

func window[T any](items []T, offset, limit int) (page []T, more bool) {
	items = items[min(offset, len(items)):]
	return append(page, items[:min(limit, len(items))]...), len(items) > limit
}

// Events implements [ports.Database].
func (s *Store) Events(ctx context.Context, q domain.EventQuery) (domain.EventPage, error) {
	return transact(ctx, s, func(db *database) (domain.EventPage, error) {
		page := domain.EventPage{Span: db.board.Span}
		var events []domain.Event
		for _, e := range db.events {
			if !q.Filter.Matches(e) {
				continue
			}
			if q.WithCount {
				page.Count++
			}
			if e.Cursor.Seq > q.After && (q.Before == 0 || e.Cursor.Seq < q.Before) {
				events = append(events, e)
			}
		}
		if q.NewestFirst {
			slices.Reverse(events)
		}
		page.Events, page.More = window(events, q.Offset, q.Limit)
		return page, nil
	})
}

// LatestEvents implements [ports.Database].
func (s *Store) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	return transact(ctx, s, func(db *database) (map[string][]domain.Event, error) {
		latest := map[string][]domain.Event{}
		for _, e := range slices.Backward(db.events) {
			if len(filter.Authorities) > 0 && filter.Matches(e) && len(latest[e.Authority]) < limit {
				latest[e.Authority] = append(latest[e.Authority], e)
			}
		}
		return latest, nil
	})
}

// Overlaps implements [ports.Database].
func (s *Store) Overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error) {
	return transact(ctx, s, func(db *database) (map[string][]string, error) {
		overlaps := map[string][]string{}
		alive := slices.DeleteFunc(db.all(), func(w domain.Worker) bool { return w.Status != domain.Alive })
		for _, w := range alive {
			if !slices.Contains(authorities, w.Authority) {
				continue
			}
			for _, other := range alive {
				if other.Authority != w.Authority && domain.CanonicalHost(other.Spec.Hostname) == domain.CanonicalHost(w.Spec.Hostname) &&
					other.Spec.PortRange.Overlaps(w.Spec.PortRange) && len(overlaps[w.Authority]) < limit {
					overlaps[w.Authority] = append(overlaps[w.Authority], other.Authority)
				}
			}
		}
		return overlaps, nil
	})
}

// Census implements [ports.Database].
func (s *Store) Census(ctx context.Context) (domain.WorkerCounts, error) {
	return transact(ctx, s, func(db *database) (counts domain.WorkerCounts, _ error) {
		for _, w := range db.workers {
			if w.Cordon != nil {
				counts.Cordoned++
			}
			switch {
			case w.Archived && w.Status == domain.Lost:
				counts.ArchivedLost++
			case w.Archived:
				counts.ArchivedTerminated++
			case w.LostUnexpectedly():
				counts.LostUnexpectedly++
			}
			switch {
			case w.Status == domain.Lost:
				counts.Lost++
			case w.Status == domain.Terminated:
				counts.Terminated++
			case w.Mirrored:
				counts.Mirrored++
			case w.DirectOnly():
				counts.DirectOnly++
			case slices.Contains(w.Sources, domain.SourceDirect):
				counts.Both++
			default:
				counts.DiscoveredOnly++
			}
		}
		counts.Alive = len(db.workers) - counts.Lost - counts.Terminated
		return counts, nil
	})
}

// Capacity implements [ports.CapacityReader].
func (s *Store) Capacity(ctx context.Context, filter domain.WorkerFilter) ([]domain.Capacity, error) {
	return transact(ctx, s, func(db *database) ([]domain.Capacity, error) {
		return domain.CapacityOf(slices.DeleteFunc(db.all(), func(w domain.Worker) bool { return !filter.Matches(w) })), nil
	})
}
