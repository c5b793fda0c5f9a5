package commit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// A save on a connection that has gone silent holds up all later heartbeats, so
// it must give up well before the leader takes them for missing.
const (
	saveTimeout     = 3 * time.Second
	saveTimeoutEach = time.Millisecond
)

// Heartbeats saves heartbeat times in batches.
type Heartbeats struct {
	// Interval is the time between batches.
	Interval time.Duration

	db     ports.Database
	log    *slog.Logger
	urgent pace.Batcher[domain.InstanceRef, struct{}]

	mu    sync.Mutex // guards the rest
	heard map[domain.InstanceRef]time.Time
	// savingSince is when the first attempt to save since the last success began, and
	// failure how the latest one ended.
	savingSince time.Time
	failure     error
}

// NewHeartbeats saves to db once each interval.
func NewHeartbeats(db ports.Database, interval time.Duration, log *slog.Logger) *Heartbeats {
	h := &Heartbeats{Interval: interval, db: db, log: log}
	h.urgent.Do = func(ctx context.Context, instances []domain.InstanceRef) ([]struct{}, error) {
		batch := make([]ports.Heartbeat, len(instances))
		for i, instance := range instances {
			batch[i].InstanceRef = instance
		}
		return make([]struct{}, len(batch)), h.write(ctx, batch)
	}
	return h
}

// Err is nil unless the latest attempt to save heartbeats failed.
func (h *Heartbeats) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// Stuck is how long heartbeats have been failing to reach the database.
func (h *Heartbeats) Stuck() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.savingSince.IsZero() {
		return 0
	}
	return time.Since(h.savingSince)
}

// Add notes a sign of life.
func (h *Heartbeats) Add(instance domain.InstanceRef, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.heard == nil {
		h.heard = map[domain.InstanceRef]time.Time{}
	}
	if at.After(h.heard[instance]) {
		h.heard[instance] = at
	}
}

// SaveNow saves a sign of life before it returns. If that fails, it is retried
// with the next batch.
func (h *Heartbeats) SaveNow(ctx context.Context, instance domain.InstanceRef) {
	at := time.Now()
	if _, err := h.urgent.Call(ctx, instance); err != nil {
		h.Add(instance, at)
	}
}

// Run saves until ctx ends, and then once more, so that a coordinator that stops
// cleanly loses no heartbeat.
func (h *Heartbeats) Run(ctx context.Context) {
	outage := pace.Outage{Log: h.log, Task: "save heartbeat times"}
	for pace.Sleep(ctx, h.Interval) {
		outage.Note(ctx, h.save(ctx))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	outage.Note(ctx, h.save(ctx))
}

func (h *Heartbeats) save(ctx context.Context) error {
	h.mu.Lock()
	heard := h.heard
	h.heard = nil
	if len(heard) > 0 && h.savingSince.IsZero() {
		h.savingSince = time.Now()
	}
	h.mu.Unlock()
	if len(heard) == 0 {
		return nil
	}
	batch := make([]ports.Heartbeat, 0, len(heard))
	for instance, at := range heard {
		batch = append(batch, ports.Heartbeat{InstanceRef: instance, Age: time.Since(at)})
	}
	err := h.write(ctx, batch)
	if err != nil {
		for instance, at := range heard {
			h.Add(instance, at)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure = err; err == nil {
		h.savingSince = time.Time{}
	}
	return err
}

func (h *Heartbeats) write(ctx context.Context, batch []ports.Heartbeat) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout+time.Duration(len(batch))*saveTimeoutEach)
	defer cancel()
	return h.db.SaveHeartbeats(ctx, batch)
}
