package bunstore

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Events implements [ports.Reader].
func (s *Store) Events(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	var page domain.EventPage
	err := s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) error {
		board, err := readBoard(ctx, tx)
		if err != nil {
			return err
		}
		page.Span = board.Span
		if query.WithCount {
			if err := matchingEvents(tx, page.Span, query.Filter).ColumnExpr("count(*)").Scan(ctx, &page.Count); err != nil {
				return err
			}
		}
		if len(query.Filter.Authorities) == 0 {
			if err := s.preferIndexes(ctx, tx); err != nil {
				return err
			}
		}
		q := matchingEvents(tx, page.Span, query.Filter).Where("seq > ?", query.After)
		if query.Before != 0 {
			q.Where("seq < ?", query.Before)
		}
		if query.NewestFirst {
			q.OrderExpr("seq DESC")
		} else {
			q.OrderExpr("seq")
		}
		page.Events, err = readEvents(ctx, paged(q, query.Offset, query.Limit), page.Span)
		return err
	})
	if err != nil {
		return domain.EventPage{}, err
	}
	page.Events, page.More = cut(page.Events, query.Limit)
	return page, nil
}

// LatestEvents implements [ports.Reader].
func (s *Store) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	latest := map[string][]domain.Event{}
	authorities := storableOnly(filter.Authorities)
	filter.Authorities = nil
	err := s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) error {
		if len(authorities) == 0 || limit <= 0 {
			return nil
		}
		board, err := readBoard(ctx, tx)
		if err != nil {
			return err
		}
		// Ordering by both columns rules out a walk back through everybody's events.
		ofOne := matchingEvents(tx, board.Span, filter).Column("seq").
			Where("e.authority BETWEEN r.authority AND r.authority").OrderExpr("e.authority DESC, seq DESC").Limit(int64(limit))
		q := tx.NewSelect().TableExpr(s.eventsOfEach, ofOne).Where("r.authority IN (?)", bun.List(authorities)).OrderExpr("e.seq DESC")
		events, err := readEvents(ctx, q, board.Span)
		for _, event := range events {
			latest[event.Authority] = append(latest[event.Authority], event)
		}
		return err
	})
	return latest, err
}

// matchingEvents is [domain.EventFilter.Matches] in SQL. It also hides the
// events that are pruned but not yet deleted.
func matchingEvents(tx bun.Tx, span domain.LogSpan, f domain.EventFilter) *bun.SelectQuery {
	q := tx.NewSelect().TableExpr("rollcall_events e").Where("seq > ?", span.Pruned)
	whereAnyOf(q, "kind", f.Kinds)
	whereAnyOf(q, "authority", f.Authorities)
	whereAnyOf(q, "to_status", f.Statuses)
	whereAnyOf(q, "reason", f.Reasons)
	if !f.Since.IsZero() {
		q.Where("at >= ?", bound(f.Since))
	}
	if !f.Until.IsZero() {
		q.Where("at < ?", bound(f.Until))
	}
	return q
}

func readEvents(ctx context.Context, q *bun.SelectQuery, span domain.LogSpan) ([]domain.Event, error) {
	rows, err := q.ColumnExpr("e." + strings.Join(insertEvent.columns, ", e.")).Rows(ctx)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var events []domain.Event
	for rows.Next() {
		e := domain.Event{Cursor: span.Head}
		var at moment
		var fields string
		if err := rows.Scan(&e.Cursor.Seq, &at, &e.WorkerID, &e.Authority, &e.Kind, &e.From, &e.To, &e.Reason, &e.Source, &fields, &e.Note); err != nil {
			return nil, err
		}
		e.At = at.Time
		if fields != "" {
			e.Fields = strings.Fields(fields)
		}
		events = append(events, e)
	}
	return events, rows.Err()
}
