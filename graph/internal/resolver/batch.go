package resolver

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

// batch is the workers of one page, or of one run of events. The first to be
// asked for a costly field reads it for all, so there is nothing to wait for.
type batch struct {
	coordinator *application.Coordinator
	workers     []domain.Worker

	availability memo[time.Duration, []domain.Availability]
	firstWindow  atomic.Int64
	history      memo[string, map[string][]domain.Event]
	warnings     memo[struct{}, [][]domain.Warning]
	appCounts    memo[struct{}, map[string]domain.AppCount]
	apps         memo[appPage, map[string][]domain.App]
}

type appPage struct {
	after uuid.UUID
	limit int
}

func newBatch(coordinator *application.Coordinator, workers []domain.Worker) *batch {
	return &batch{coordinator: coordinator, workers: workers}
}

func loneWorker(coordinator *application.Coordinator, worker domain.Worker) model.Worker {
	return newBatch(coordinator, []domain.Worker{worker}).model(0)
}

func (b *batch) model(index int) model.Worker {
	worker := &b.workers[index]
	return workerModel(worker, b.coordinator.Held(worker.Authority), b.coordinator.LastSeenAt(worker), member{b, index})
}

func (b *batch) models() []model.Worker {
	models := make([]model.Worker, len(b.workers))
	for i := range models {
		models[i] = b.model(i)
	}
	return models
}

// member is the [model.Details] of one worker of a batch.
type member struct {
	*batch
	index int
}

// Availability reads twice at most: the first window that is asked for, and then the longest there is.
func (m member) Availability(ctx context.Context, window time.Duration) (domain.Availability, error) {
	m.firstWindow.CompareAndSwap(0, int64(window))
	if first := time.Duration(m.firstWindow.Load()); window <= first {
		window = first
	} else {
		window = maxWindowSeconds * time.Second
	}
	all, err := m.availability.get(window, func() ([]domain.Availability, error) {
		return m.coordinator.Availability(ctx, m.workers, window)
	})
	if err != nil {
		return domain.Availability{}, err
	}
	return all[m.index], nil
}

func (m member) History(ctx context.Context, kinds []domain.EventKind, limit int) ([]domain.Event, error) {
	all, err := m.history.get(fmt.Sprint(kinds, limit), func() (map[string][]domain.Event, error) {
		authorities := distinct(convert(m.workers, func(w domain.Worker) string { return w.Authority }))
		return m.coordinator.LatestEvents(ctx, domain.EventFilter{Kinds: kinds, Authorities: authorities}, limit)
	})
	return all[m.workers[m.index].Authority], err
}

func (m member) Warnings(ctx context.Context) ([]domain.Warning, error) {
	all, err := m.warnings.get(struct{}{}, func() ([][]domain.Warning, error) {
		return m.coordinator.Warnings(ctx, m.workers)
	})
	if err != nil {
		return nil, err
	}
	return all[m.index], nil
}

func (m member) AppCount(ctx context.Context) (int, error) {
	all, err := m.appCounts.get(struct{}{}, func() (map[string]domain.AppCount, error) { return m.coordinator.AppCounts(ctx, m.workers) })
	return all[m.workers[m.index].Authority].Open, err
}

func (m member) Apps(ctx context.Context, after uuid.UUID, limit int) ([]domain.App, error) {
	all, err := m.apps.get(appPage{after, limit}, func() (map[string][]domain.App, error) { return m.coordinator.Apps(ctx, m.workers, after, limit) })
	return all[m.workers[m.index].Authority], err
}

// memo loads once for each key, however many ask at the same time.
type memo[K comparable, V any] struct {
	// mu guards loads, and is not held while one runs.
	mu    sync.Mutex
	loads map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, load func() (V, error)) (V, error) {
	m.mu.Lock()
	once, started := m.loads[key]
	if !started {
		if m.loads == nil {
			m.loads = map[K]func() (V, error){}
		}
		once = sync.OnceValues(load)
		m.loads[key] = once
	}
	m.mu.Unlock()
	return once()
}
