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
	Database ports.Database
	Interval time.Duration
	Log      *slog.Logger

	mu    sync.Mutex // guards the rest
	heard map[domain.InstanceRef]time.Time
	// savingSince is when the first attempt to save since the last success began.
	savingSince time.Time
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
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	if h.Database.SaveHeartbeats(ctx, []ports.Heartbeat{{InstanceRef: instance}}) != nil {
		h.Add(instance, at)
	}
}

// Run saves until ctx ends, and then once more, so that a coordinator that stops
// cleanly loses no heartbeat.
func (h *Heartbeats) Run(ctx context.Context) {
	outage := pace.Outage{Log: h.Log, Task: "save heartbeat times"}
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
	ctx, cancel := context.WithTimeout(ctx, saveTimeout+time.Duration(len(batch))*saveTimeoutEach)
	defer cancel()
	if err := h.Database.SaveHeartbeats(ctx, batch); err != nil {
		for instance, at := range heard {
			h.Add(instance, at)
		}
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.savingSince = time.Time{}
	return nil
}
