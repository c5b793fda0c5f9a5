package resolver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

func workerFilter(f model.WorkerFilter) (domain.WorkerFilter, error) {
	if err := cmp.Or(checkList("filter.id", f.ID), checkList("filter.authority", f.Authority), checkList("filter.version", f.Version)); err != nil {
		return domain.WorkerFilter{}, err
	}
	var rowIDs []uuid.UUID
	for _, id := range f.ID {
		rowID, known := parseWorkerID(id)
		if !known {
			return domain.WorkerFilter{}, badWorkerID("filter.id", id)
		}
		rowIDs = append(rowIDs, rowID)
	}
	var labels []domain.Label
	for _, text := range f.Label {
		label, err := domain.ParseLabel("filter.label", text)
		if err != nil {
			return domain.WorkerFilter{}, err
		}
		labels = append(labels, label)
	}
	return domain.WorkerFilter{
		IDs:              rowIDs,
		Authorities:      f.Authority,
		Statuses:         distinct(f.Status),
		Sources:          distinct(f.Source),
		Protocols:        distinct(f.Protocol),
		FrontendModes:    distinct(f.FrontendMode),
		Traffics:         distinct(f.Traffic),
		Search:           given(f.Search),
		Cordoned:         f.Cordoned,
		CanTakeApp:       f.CanTakeApp,
		DirectOnly:       f.DirectOnly,
		LostUnexpectedly: f.LostUnexpectedly,
		Labels:           labels,
		Versions:         f.Version,
		Archived:         f.Archived,
	}, nil
}

func eventFilter(f model.WorkerEventFilter) (domain.EventFilter, error) {
	return domain.EventFilter{
		Kinds:       distinct(f.Kind),
		Authorities: f.Authority,
		Statuses:    distinct(f.Status),
		Reasons:     distinct(f.Reason),
		Since:       given(f.Since),
		Until:       given(f.Until),
	}, checkList("filter.authority", f.Authority)
}

func workerOrder(keys []model.WorkerOrderBy) ([]domain.Order, error) {
	var order []domain.Order
	for _, key := range keys {
		if slices.ContainsFunc(order, func(o domain.Order) bool { return o.Field == key.Field }) {
			return nil, &domain.FieldError{Field: "orderBy", Problem: fmt.Sprintf("names %s twice", key.Field), Fix: "name each field once"}
		}
		order = append(order, domain.Order{Field: key.Field, Descending: key.Direction == model.OrderDirectionDesc})
	}
	return order, nil
}

func checkList(field string, values []string) error {
	if len(values) > domain.MaxPageSize {
		return &domain.FieldError{Field: field, Problem: fmt.Sprintf("has %d values", len(values)), Fix: fmt.Sprintf("keep at most %d", domain.MaxPageSize)}
	}
	return nil
}

// distinct drops repeats, which bounds a list of enum values by the size of the enum.
func distinct[E ~string](values []E) []E {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
