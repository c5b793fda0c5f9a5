package resolver

import (
	"context"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

func (workerFields) Apps(ctx context.Context, worker *model.Worker, first *int, after *string) (*model.WorkerAppConnection, error) {
	span, err := pageArguments{first: first, after: given(after)}.span()
	if err != nil {
		return nil, err
	}
	var afterID uuid.UUID
	if span.after != "" && afterID.UnmarshalText([]byte(span.after)) != nil {
		return nil, &domain.FieldError{Field: "after", Problem: domain.Excerpt(span.after) + " is not an app's id", Fix: "pass the endCursor of the page before"}
	}
	connection := &model.WorkerAppConnection{}
	if connection.Count, err = worker.Details.AppCount(ctx); err != nil || grantOf(ctx).Role < domain.Operator {
		return connection, err
	}
	if selected := graphql.CollectAllFields(ctx); !slices.Contains(selected, "nodes") && !slices.Contains(selected, "pageInfo") {
		return connection, nil
	}
	apps, err := worker.Details.Apps(ctx, afterID, span.size+1)
	connection.Nodes = convert(apps[:min(len(apps), span.size)], appModel)
	connection.PageInfo = span.info(len(connection.Nodes), len(apps) > span.size, func(i int) string { return connection.Nodes[i].ID })
	return connection, err
}

func appModel(a domain.App) model.WorkerApp {
	text := func(id *uuid.UUID) *string {
		if id == nil {
			return nil
		}
		return new(id.String())
	}
	return model.WorkerApp{
		ID: a.ID.String(), App: a.Name, Kind: a.Kind, Port: a.Port, Subdomain: a.Subdomain,
		UserID: text(a.UserID), SessionIds: a.SessionIDs, EndpointID: text(a.EndpointID), CreatedAt: optional(a.CreatedAt), Stranded: a.Stranded,
	}
}

func (q queries) FleetCapacity(ctx context.Context, filter *model.WorkerFilter) ([]model.FleetCapacity, error) {
	return capacityOf(ctx, given(filter), q.coordinator.Capacity)
}

func (q queries) UnservedWithout(ctx context.Context, filter model.WorkerFilter) ([]model.FleetCapacity, error) {
	return capacityOf(ctx, filter, q.coordinator.Unserved)
}

func capacityOf(ctx context.Context, filter model.WorkerFilter, read func(context.Context, domain.WorkerFilter) ([]domain.Capacity, error)) ([]model.FleetCapacity, error) {
	conditions, err := workerFilter(filter)
	if err != nil {
		return nil, err
	}
	all, err := read(ctx, conditions)
	return convert(all, func(c domain.Capacity) model.FleetCapacity {
		capacity := model.FleetCapacity{Protocol: c.Protocol, Traffic: c.Traffic, Workers: c.Workers, UsedSlots: c.UsedSlots}
		if !c.Unlimited {
			capacity.FreeSlots = &c.FreeSlots
		}
		return capacity
	}), err
}
