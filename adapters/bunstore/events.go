package bunstore

import (
	"context"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// eventRepository reads and writes rollcall_events (e).
type eventRepository struct {
	db bun.IDB
	*dialect
}

func (s *Store) events(db bun.IDB) eventRepository { return eventRepository{db, s.dialect} }

// Events implements [ports.Reader].
func (s *Store) Events(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	return snapshot(ctx, s, s.reader(ctx), func(ctx context.Context, tx bun.Tx) (page domain.EventPage, err error) {
		log, err := readLog(ctx, tx)
		if page.Span = log.span(); err == nil && query.WithCount {
			err = s.events(tx).matching(page.Span, query.Filter).ColumnExpr("count(*)").Scan(ctx, &page.Count)
		}
		if err == nil && len(query.Filter.Authorities) == 0 {
			err = s.preferIndexes(ctx, tx)
		}
		if err == nil {
			page.Events, page.More, err = s.events(tx).page(ctx, page.Span, query)
		}
		return page, err
	})
}

// LatestEvents implements [ports.Reader].
func (s *Store) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	return snapshot(ctx, s, s.reader(ctx), func(ctx context.Context, tx bun.Tx) (map[string][]domain.Event, error) {
		log, err := readLog(ctx, tx)
		if err != nil {
			return nil, err
		}
		return s.events(tx).latest(ctx, log.span(), filter, limit)
	})
}

func (r eventRepository) page(ctx context.Context, span domain.LogSpan, query domain.EventQuery) (events []domain.Event, more bool, err error) {
	q := r.matching(span, query.Filter).Where("seq > ?", query.After)
	if query.Before != 0 {
		q.Where("seq < ?", query.Before)
	}
	if query.NewestFirst {
		q.Order("seq DESC")
	} else {
		q.Order("seq")
	}
	events, err = scanEvents(ctx, paged(q, query.Offset, query.Limit), span)
	events, more = cut(events, query.Limit)
	return events, more, err
}

func (r eventRepository) latest(ctx context.Context, span domain.LogSpan, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	latest, authorities := map[string][]domain.Event{}, storableOnly(filter.Authorities)
	if len(authorities) == 0 || limit <= 0 {
		return latest, nil
	}
	filter.Authorities = nil
	// Ordering by both columns rules out a walk back through everybody's events.
	ofOne := r.matching(span, filter).Column("seq").
		Where("e.authority BETWEEN r.authority AND r.authority").OrderExpr("e.authority DESC, seq DESC").Limit(int64(limit))
	events, err := scanEvents(ctx, r.db.NewSelect().Model((*eventRow)(nil)).ModelTableExpr(r.eventsOfEach, ofOne).
		Where("r.authority IN (?)", bun.List(authorities)).OrderExpr("e.seq DESC"), span)
	for _, event := range events {
		latest[event.Authority] = append(latest[event.Authority], event)
	}
	return latest, err
}

// matching is [domain.EventFilter.Matches] in SQL. It also hides the events that
// are pruned but not yet deleted.
func (r eventRepository) matching(span domain.LogSpan, f domain.EventFilter) *bun.SelectQuery {
	q := r.db.NewSelect().Model((*eventRow)(nil)).Where("seq > ?", span.Pruned)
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

func scanEvents(ctx context.Context, q *bun.SelectQuery, span domain.LogSpan) (events []domain.Event, err error) {
	var rows []eventRow
	err = q.Scan(ctx, &rows)
	for _, row := range rows {
		event := domain.Event{
			Cursor: domain.Cursor{Log: span.Head.Log, Seq: row.Seq}, At: row.At.UTC(), WorkerID: row.WorkerID, Authority: row.Authority,
			Kind: row.Kind, From: row.FromStatus, To: row.ToStatus, Reason: row.Reason, Source: row.Source, Note: row.Note,
			LostUnexpectedly: row.Unexpected, Actor: row.Actor,
		}
		if row.Fields != "" {
			event.Fields = strings.Fields(row.Fields)
		}
		events = append(events, event)
	}
	return events, err
}

// append adds numbered events, and moves the log's head to the last.
func (r eventRepository) append(changes []domain.Change) statements {
	rows := make([]*eventRow, len(changes))
	for i, c := range changes {
		rows[i] = &eventRow{
			Seq: c.Cursor.Seq, At: c.At, WorkerID: c.WorkerID, Authority: c.Authority, Kind: c.Kind,
			FromStatus: c.From, ToStatus: c.To, Reason: c.Reason, Source: c.Source, Fields: strings.Join(c.Fields, " "), Note: c.Note,
			Unexpected: c.LostUnexpectedly, Actor: c.Actor,
		}
	}
	return append(insert(r.db, rows), updateLog(r.db, "head = ?", rows[len(rows)-1].Seq))
}

// expiry is what retention has to do: hide the events up to Mark, and delete those
// from Oldest to there.
type expiry struct{ Oldest, Pruned, Mark int64 }

func (r eventRepository) expiry(ctx context.Context, before time.Time) (e expiry, err error) {
	oldest := r.db.NewSelect().Model((*eventRow)(nil)).ColumnExpr("min(seq)")
	firstKept := r.db.NewSelect().Model((*eventRow)(nil)).Column("seq").Where("seq > l.pruned AND at >= ?", bound(before)).Order("seq").Limit(1)
	err = r.db.NewSelect().Model((*logRow)(nil)).
		ColumnExpr("coalesce((?), head + 1) AS oldest, pruned, coalesce((?) - 1, head) AS mark", oldest, firstKept).Scan(ctx, &e)
	return e, err
}

func (r eventRepository) delete(ctx context.Context, first, last int64) error {
	_, err := r.db.NewDelete().Model((*eventRow)(nil)).Where("seq BETWEEN ? AND ?", first, last).Exec(ctx)
	return err
}
