package resolver

import (
	"context"
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

// The defaults repeat the schema's, for a client that passes null.
const (
	defaultHistoryLimit  = 20
	defaultWindowSeconds = 24 * 60 * 60
	maxWindowSeconds     = 366 * defaultWindowSeconds
)

type workerFields struct{}

func (workerFields) Warnings(ctx context.Context, worker *model.Worker) ([]domain.Warning, error) {
	return worker.Details.Warnings(ctx)
}

func (workerFields) History(ctx context.Context, worker *model.Worker, limit *int, kinds []domain.EventKind) ([]model.WorkerEvent, error) {
	size := givenOr(limit, defaultHistoryLimit)
	if err := checkSize("limit", size); err != nil {
		return nil, err
	}
	events, err := worker.Details.History(ctx, distinct(kinds), size)
	return convert(events, eventModel), err
}

func (workerFields) Availability(ctx context.Context, worker *model.Worker, windowSeconds *int) (*model.WorkerAvailability, error) {
	seconds := givenOr(windowSeconds, defaultWindowSeconds)
	if seconds < 1 || seconds > maxWindowSeconds {
		return nil, &domain.FieldError{Field: "windowSeconds", Problem: fmt.Sprintf("%d is out of range", seconds), Fix: fmt.Sprintf("use 1 to %d", maxWindowSeconds)}
	}
	window := time.Duration(seconds) * time.Second
	whole, err := worker.Details.Availability(ctx, window)
	return &model.WorkerAvailability{AvailabilitySummary: whole.SummarySince(whole.To.Add(-window)), Whole: whole}, err
}

func workerModel(w *domain.Worker, held bool, lastSeenAt time.Time, details model.Details) model.Worker {
	worker := model.Worker{
		Worker:              w,
		Spec:                &w.Spec,
		Details:             details,
		ID:                  workerID(w.ID),
		RowID:               w.ID.String(),
		StatusExplanation:   w.Explain(held),
		Held:                held && w.Status == domain.Alive,
		Version:             optional(w.Version),
		LastSeenAt:          optional(lastSeenAt),
		Cordoned:            w.Cordon != nil,
		DiscoverySources:    w.Sources,
		AppFilters:          w.AppFilters(),
		Instances:           convert(w.CurrentInstances(), func(i domain.Instance) model.WorkerInstance { return instanceModel(i, w.Spec) }),
		PortRange:           optional(w.Spec.PortRange),
		WildcardDomain:      optional(w.Spec.WildcardDomain),
		WildcardTrafficPort: optional(w.Spec.WildcardTrafficPort),
	}
	if c := w.Cordon; c != nil {
		worker.Cordon = &model.WorkerCordon{Reason: c.Reason, CreatedAt: c.At, ExpiresAt: optional(c.ExpiresAt), Actor: optional(c.Actor)}
	}
	if slots := w.Spec.AvailableSlots(); slots != domain.UnlimitedSlots {
		worker.AvailableSlots = &slots
	}
	return worker
}

func instanceModel(i domain.Instance, inUse domain.Spec) model.WorkerInstance {
	if i.Spec.TraefikMarkerPath == "" {
		inUse.TraefikMarkerPath = "" // an instance that announces no path does not differ in it
	}
	return model.WorkerInstance{
		InstanceID:        i.InstanceID,
		Source:            i.Source,
		Version:           optional(i.Version),
		Labels:            model.LabelsOf(i.Labels),
		PrometheusAddress: optional(i.PrometheusAddress),
		DifferingFields:   i.Spec.Diff(inUse),
		FirstSeenAt:       optional(i.FirstSeenAt),
		LastHeartbeatAt:   optional(i.LastSeenAt),
	}
}
