package resolver

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

type queries Root

func (q queries) Node(ctx context.Context, id string) (model.Node, error) {
	rowID, known := parseWorkerID(id)
	if !known {
		return nil, nil
	}
	worker, err := q.found(q.coordinator.WorkerByID(ctx, rowID))
	if worker == nil {
		return nil, err
	}
	return worker, nil
}

func (q queries) Worker(ctx context.Context, id, authority *string) (*model.Worker, error) {
	if (id == nil) == (authority == nil) {
		return nil, &domain.FieldError{Field: "worker", Problem: "needs exactly one of id and authority"}
	}
	if authority != nil {
		return q.found(q.coordinator.WorkerByAuthority(ctx, *authority))
	}
	rowID, known := parseWorkerID(*id)
	if !known {
		return nil, badWorkerID("id", *id)
	}
	return q.found(q.coordinator.WorkerByID(ctx, rowID))
}

// found answers null for a worker that does not exist.
func (q queries) found(worker domain.Worker, err error) (*model.Worker, error) {
	if errors.Is(err, domain.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(loneWorker(q.coordinator, worker)), nil
}

func (q queries) Workers(ctx context.Context, filter *model.WorkerFilter, orderBy []model.WorkerOrderBy,
	first *int, after *string, last *int, before *string, limit, offset *int,
) (*model.WorkerConnection, error) {
	span, spanErr := pageArguments{first, last, limit, offset, given(after), given(before)}.span()
	conditions, filterErr := workerFilter(given(filter))
	order, orderErr := workerOrder(orderBy)
	afterKey, afterErr := parseWorkerCursor("after", span.after)
	beforeKey, beforeErr := parseWorkerCursor("before", span.before)
	if err := cmp.Or(spanErr, filterErr, orderErr, afterErr, beforeErr); err != nil {
		return nil, err
	}
	selected := graphql.CollectAllFields(ctx)
	page, err := q.coordinator.Workers(ctx, domain.WorkerQuery{
		Filter: conditions, Order: order, After: afterKey, Before: beforeKey,
		Offset: span.offset, Limit: span.size, FromEnd: span.fromEnd,
		WithCount: slices.Contains(selected, "count"),
	})
	if err != nil {
		return nil, err
	}
	cursor := func(i int) string { return workerCursor(page.Workers[i].SortKey()) }
	connection := &model.WorkerConnection{
		Nodes:       newBatch(q.coordinator, page.Workers).models(),
		PageInfo:    span.info(len(page.Workers), page.More, cursor),
		Count:       page.Count,
		EventCursor: page.Cursor.String(),
	}
	if slices.Contains(selected, "edges") {
		connection.Edges = make([]model.WorkerEdge, len(page.Workers))
		for i, node := range connection.Nodes {
			connection.Edges[i] = model.WorkerEdge{Cursor: cursor(i), Node: node}
		}
	}
	return connection, nil
}

func (q queries) DiscoveryStatus(ctx context.Context) (*model.DiscoveryStatus, error) {
	return new(statusModel(q.coordinator.Status(ctx))), nil
}

func (q queries) RejectedRecords(ctx context.Context, stale *bool, limit, offset *int) ([]model.RejectedRecord, error) {
	span, err := pageArguments{limit: limit, offset: offset}.span()
	if err != nil {
		return nil, err
	}
	status := q.coordinator.Status(ctx)
	records := status.Stale
	if !given(stale) {
		records = slices.Concat(status.Rejected, status.MoreRejected)
	}
	records = records[min(span.offset, len(records)):]
	return convert(records[:min(span.size, len(records))], rejectedModel), nil
}

func (queries) Viewer(ctx context.Context) (*model.FleetViewer, error) {
	grant := grantOf(ctx)
	viewer := &model.FleetViewer{Role: model.FleetRoleViewer, ExpiresAt: optional(grant.ExpiresAt), Actor: optional(grant.Actor)}
	if grant.Role >= domain.Operator {
		viewer.Role = model.FleetRoleOperator
	}
	return viewer, nil
}
