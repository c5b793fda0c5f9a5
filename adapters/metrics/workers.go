package metrics

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// maxNamed bounds the workers that each metric names. It takes those that changed last.
const maxNamed = 100

// trouble is the workers that an alert should name.
type trouble struct {
	lost, flapping []domain.Worker
	// apps is nil if they are unknown.
	apps map[string]domain.AppCount
}

func (c collector) trouble(ctx context.Context) (t trouble, err error) {
	latest := func(filter domain.WorkerFilter) ([]domain.Worker, error) {
		filter.Archived = new(false)
		page, err := c.coordinator.Workers(ctx, domain.WorkerQuery{
			Filter: filter, Order: []domain.Order{{Field: domain.ByStatusChangedAt, Descending: true}}, Limit: maxNamed,
		})
		return page.Workers, err
	}
	if t.lost, err = latest(domain.WorkerFilter{LostUnexpectedly: new(true)}); err != nil {
		return t, err
	}
	t.flapping, err = latest(domain.WorkerFilter{Cordoned: new(false)})
	t.flapping = slices.DeleteFunc(t.flapping, func(w domain.Worker) bool {
		_, flapping := w.Flapping(time.Now())
		return !flapping
	})
	cordoned, cordonedErr := latest(domain.WorkerFilter{Statuses: []domain.Status{domain.Lost}, LostUnexpectedly: new(false), Cordoned: new(true)})
	if apps, err := c.coordinator.AppCounts(ctx, slices.Concat(t.lost, cordoned)); err == nil { // the alert must not depend on them
		t.apps = apps
	}
	// A cordon excuses a loss, but one in the middle of a drain still cuts users off.
	for _, w := range cordoned {
		if t.apps[w.Authority].Open > 0 && w.StatusReason != domain.Unregistered && len(t.lost) < maxNamed {
			t.lost = append(t.lost, w)
		}
	}
	return t, cmp.Or(err, cordonedErr)
}

func (s series) trouble(t trouble) {
	for _, w := range t.lost {
		s.gauge("lost_worker", "1 for a worker that is lost unexpectedly, or under a cordon with apps open.", 1, "authority", w.Authority)
		if t.apps != nil {
			s.gauge("lost_worker_apps", "Open apps on such a worker.", float64(t.apps[w.Authority].Open), "authority", w.Authority)
		}
	}
	for _, w := range t.flapping {
		s.gauge("flapping_worker", "1 for a worker that was lost three times in ten minutes, and is not cordoned.", 1, "authority", w.Authority)
	}
}

func (s series) capacity(all []domain.Capacity) {
	for _, c := range all {
		labels, free := []string{"protocol", string(c.Protocol), "traffic", string(c.Traffic)}, float64(c.FreeSlots)
		if c.Unlimited {
			free = math.Inf(1)
		}
		s.gauge("free_slots", "Slots that new apps can take; +Inf if a worker has no limit.", free, labels...)
		s.gauge("used_slots", "Slots in use on ALIVE workers.", float64(c.UsedSlots), labels...)
	}
}
