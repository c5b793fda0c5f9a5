package resolver

import (
	"context"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

func (m mutations) CordonWorkers(ctx context.Context, filter model.WorkerFilter, reason string, expiresAt *time.Time, force *bool) (*model.BulkWorkersPayload, error) {
	return bulk(&filter, func(f domain.WorkerFilter) (application.BulkResult, error) {
		return m.coordinator.CordonAll(ctx, f, reason, given(expiresAt), given(force))
	})
}

func (m mutations) UncordonWorkers(ctx context.Context, filter model.WorkerFilter, force *bool) (*model.BulkWorkersPayload, error) {
	return bulk(&filter, func(f domain.WorkerFilter) (application.BulkResult, error) {
		return m.coordinator.UncordonAll(ctx, f, given(force))
	})
}

func (m mutations) ArchiveWorkers(ctx context.Context, filter *model.WorkerFilter, lostForSeconds int) (*model.BulkWorkersPayload, error) {
	return bulk(filter, func(f domain.WorkerFilter) (application.BulkResult, error) {
		return m.coordinator.Archive(ctx, f, time.Duration(min(max(lostForSeconds, -1), math.MaxInt32))*time.Second)
	})
}

func bulk(filter *model.WorkerFilter, change func(domain.WorkerFilter) (application.BulkResult, error)) (*model.BulkWorkersPayload, error) {
	conditions, err := workerFilter(given(filter))
	if err == nil && filter != nil {
		err = checkNarrow(*filter)
	}
	if err != nil {
		return nil, err
	}
	result, err := change(conditions)
	return &model.BulkWorkersPayload{Changed: result.Changed, Kept: result.Kept}, err
}

// checkNarrow keeps a script's empty variable, which sets no condition, from changing the whole fleet.
func checkNarrow(filter model.WorkerFilter) error {
	fields := reflect.ValueOf(filter)
	if fields.IsZero() {
		return &domain.FieldError{Field: "filter", Problem: "sets no condition", Fix: "name the workers, or their labels or status"}
	}
	for field, value := range fields.Fields() {
		if value.IsNil() {
			continue
		}
		if value = reflect.Indirect(value); value.Kind() != reflect.Bool && value.Len() == 0 {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return &domain.FieldError{Field: "filter." + name, Problem: "is empty, which would match every worker", Fix: "give a value, or leave it out"}
		}
	}
	return nil
}
