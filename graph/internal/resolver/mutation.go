package resolver

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

type mutations Root

func (m mutations) RefreshDiscovery(ctx context.Context, force *bool) (*model.RefreshResult, error) {
	tally, err := m.coordinator.Refresh(ctx, given(force))
	if err != nil {
		return nil, err
	}
	return &model.RefreshResult{
		Added: tally.Added, Updated: tally.Updated, Recovered: tally.Recovered, Lost: tally.Lost,
		Status: statusModel(m.coordinator.Status(ctx)),
	}, nil
}

func (m mutations) CordonWorker(ctx context.Context, authority, reason string, expiresAt *time.Time, ifCordon *model.CordonCondition) (*model.CordonWorkerPayload, error) {
	worker, err := m.coordinator.CordonIf(ctx, authority, reason, given(expiresAt), setAt(ifCordon))
	if err != nil {
		return nil, err
	}
	return &model.CordonWorkerPayload{Worker: loneWorker(m.coordinator, worker)}, nil
}

func (m mutations) UncordonWorker(ctx context.Context, authority string, ifCordon *model.CordonCondition) (*model.UncordonWorkerPayload, error) {
	worker, err := m.coordinator.UncordonIf(ctx, authority, setAt(ifCordon))
	if err != nil {
		return nil, err
	}
	return &model.UncordonWorkerPayload{Worker: loneWorker(m.coordinator, worker)}, nil
}

func setAt(condition *model.CordonCondition) *time.Time {
	if condition == nil {
		return nil
	}
	return new(given(condition.CreatedAt))
}

func (m mutations) RetireWorker(ctx context.Context, authority string) (*model.RetireWorkerPayload, error) {
	worker, err := m.coordinator.Retire(ctx, authority)
	if err != nil {
		return nil, err
	}
	return &model.RetireWorkerPayload{Worker: loneWorker(m.coordinator, worker)}, nil
}

func (m mutations) SkipWebhookEvent(ctx context.Context, webhook, eventCursor string) (*model.SkipWebhookEventPayload, error) {
	event, err := domain.ParseCursor("eventCursor", eventCursor)
	if err == nil {
		err = m.coordinator.SkipEvent(ctx, webhook, event)
	}
	if err != nil {
		return nil, err
	}
	return &model.SkipWebhookEventPayload{Status: statusModel(m.coordinator.Status(ctx))}, nil
}
