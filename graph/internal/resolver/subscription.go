package resolver

import (
	"context"
	"iter"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

type subscriptions Root

func (s subscriptions) WorkerStatusChanged(ctx context.Context, after, authority *string, statuses []domain.Status) (<-chan *model.WorkerStatusChangedPayload, error) {
	filter := domain.EventFilter{Kinds: []domain.EventKind{domain.StatusEvent}, Authorities: only(authority), Statuses: distinct(statuses)}
	return follow(ctx, s.coordinator, after, filter, func(e domain.Event, worker model.Worker) *model.WorkerStatusChangedPayload {
		return &model.WorkerStatusChangedPayload{
			Cursor: e.Cursor.String(), Worker: worker, PreviousStatus: optional(e.From), Status: e.To,
			Reason: e.Reason, Source: optional(e.Source), OccurredAt: e.At,
		}
	})
}

func (s subscriptions) WorkerSpecChanged(ctx context.Context, after, authority *string) (<-chan *model.WorkerSpecChangedPayload, error) {
	filter := domain.EventFilter{Kinds: []domain.EventKind{domain.SpecEvent}, Authorities: only(authority)}
	return follow(ctx, s.coordinator, after, filter, func(e domain.Event, worker model.Worker) *model.WorkerSpecChangedPayload {
		return &model.WorkerSpecChangedPayload{Cursor: e.Cursor.String(), Worker: worker, ChangedFields: e.Fields, OccurredAt: e.At}
	})
}

func (s subscriptions) WorkerChanged(ctx context.Context, after, authority *string, kinds []domain.EventKind) (<-chan *model.WorkerChangedPayload, error) {
	filter := domain.EventFilter{Kinds: distinct(kinds), Authorities: only(authority)}
	return follow(ctx, s.coordinator, after, filter, func(e domain.Event, worker model.Worker) *model.WorkerChangedPayload {
		return &model.WorkerChangedPayload{Cursor: e.Cursor.String(), Event: eventModel(e), Worker: worker}
	})
}

func (s subscriptions) DiscoveryStatusChanged(ctx context.Context) (<-chan *model.DiscoveryStatus, error) {
	payloads := make(chan *model.DiscoveryStatus, 1)
	next, stop := iter.Pull(s.coordinator.FollowStatus(ctx))
	stream := StreamOf(ctx)
	stream.Close, stream.Next = stop, func(ctx context.Context) (Run, error) {
		status, more := next()
		if !more {
			return Run{}, ctx.Err()
		}
		return Run{Keys: []Key{{}}, Offer: func(int) { payloads <- new(statusModel(status)) }}, nil
	}
	return payloads, nil
}

func only(authority *string) []string {
	if authority == nil {
		return nil
	}
	return []string{*authority}
}

// follow streams the events after a cursor that match filter.
func follow[P any](ctx context.Context, coordinator *application.Coordinator, after *string, filter domain.EventFilter,
	payload func(domain.Event, model.Worker) P,
) (<-chan P, error) {
	cursor, err := domain.ParseCursor("after", given(after))
	if err != nil {
		return nil, err
	}
	subscription, err := coordinator.Follow(ctx, cursor)
	if err != nil {
		return nil, err
	}
	payloads := make(chan P, 1)
	stream := StreamOf(ctx)
	stream.Close, stream.Next = subscription.Close, func(ctx context.Context) (Run, error) {
		changes, err := subscription.Next(ctx)
		var keys []Key
		var events []*domain.Event
		for i := range changes {
			if change := &changes[i]; filter.Matches(change.Event) {
				keys, events = append(keys, Key{change.Cursor.Seq, change.Worker}), append(events, &change.Event)
			}
		}
		var workers *batch // made late: most subscribers find their payloads executed already
		var start, end int
		return Run{Keys: keys, Offer: func(i int) {
			if i >= end {
				start, end = i, min(i+stream.Batch, len(keys))
				workers = newBatch(coordinator, convert(keys[start:end], func(key Key) domain.Worker { return *key.Worker }))
			}
			payloads <- payload(*events[i], workers.model(i-start))
		}}, err
	}
	return payloads, nil
}
