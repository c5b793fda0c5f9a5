package resolver

import (
	"cmp"
	"context"
	"slices"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

func (q queries) WorkerHistory(ctx context.Context, filter *model.WorkerEventFilter, direction *model.OrderDirection,
	first *int, after *string, last *int, before *string, limit, offset *int,
) (*model.WorkerEventConnection, error) {
	span, spanErr := pageArguments{first, last, limit, offset, given(after), given(before)}.span()
	conditions, filterErr := eventFilter(given(filter))
	older, afterErr := domain.ParseCursor("after", span.after)
	newer, beforeErr := domain.ParseCursor("before", span.before)
	if err := cmp.Or(spanErr, filterErr, afterErr, beforeErr); err != nil {
		return nil, err
	}
	descending := given(direction) != model.OrderDirectionAsc
	if descending {
		older, newer = newer, older
	}
	query := domain.EventQuery{
		Filter: conditions, After: older.Seq, NewestFirst: descending != span.fromEnd,
		Offset: span.offset, Limit: span.size,
		WithCount: slices.Contains(graphql.CollectAllFields(ctx), "count"),
	}
	if !newer.IsZero() {
		query.Before = max(newer.Seq, 1) // zero would mean no bound
	}
	page, err := q.coordinator.History(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, bound := range []domain.Cursor{older, newer} {
		if !bound.IsZero() && bound.Log != page.Span.Head.Log {
			return nil, domain.ErrCursorExpired
		}
	}
	events := convert(page.Events, eventModel)
	if span.fromEnd {
		slices.Reverse(events)
	}
	return &model.WorkerEventConnection{
		Edges: convert(events, func(e model.WorkerEvent) model.WorkerEventEdge {
			return model.WorkerEventEdge{Cursor: e.Cursor, Node: e}
		}),
		Nodes:       events,
		PageInfo:    span.info(len(events), page.More, func(i int) string { return events[i].Cursor }),
		Count:       page.Count,
		EventCursor: page.Span.Head.String(),
	}, nil
}

func eventModel(e domain.Event) model.WorkerEvent {
	return model.WorkerEvent{
		Cursor:           e.Cursor.String(),
		Kind:             e.Kind,
		WorkerID:         workerID(e.WorkerID),
		Authority:        e.Authority,
		PreviousStatus:   optional(e.From),
		Status:           e.To,
		Reason:           optional(e.Reason),
		Source:           optional(e.Source),
		ChangedFields:    e.Fields,
		Note:             optional(e.Note),
		OccurredAt:       e.At,
		LostUnexpectedly: e.LostUnexpectedly,
		Actor:            optional(e.Actor),
	}
}
