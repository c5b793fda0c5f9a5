package probing

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// The intervals of a stock worker, which hold until we have seen a worker's own.
const (
	usualHeartbeat           = 10 * time.Second
	usualHeartbeatInRegistry = time.Minute
)

// Heard takes a heartbeat from a registry.
func (p *Prober) Heard(instance domain.InstanceRef, claimsKeepalive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w, id := p.workerLocked(instance.Authority), instance.InstanceID
	switch {
	case claimsKeepalive && w.heard[id] != nil:
		delete(w.heard, id)
		p.retargetLocked(w)
	case claimsKeepalive:
	case w.heard[id] == nil || !w.has(id, true): // or its direct heartbeats tell more
		p.hearLocked(w, id, liveness.NewHeartbeats(time.Now(), usualHeartbeatInRegistry, p.PollInterval))
		p.passHeartbeatsLocked(w, time.Now())
	}
}

// Lapsed takes word that the keepalive of one of a worker's announcers has lapsed.
func (p *Prober) Lapsed(authority string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, t := range p.workerLocked(authority).targets {
		t.Lapsed(now)
		p.judgeLocked(t, now)
	}
}

// has reports whether the instance is stored as a direct one, or else as one in a registry.
func (w *worker) has(id string, direct bool) bool {
	return w.stored != nil && slices.ContainsFunc(w.stored.Instances, func(i domain.Instance) bool {
		return i.InstanceID == id && (i.Source == domain.SourceDirect) == direct
	})
}

// hearLocked takes a heartbeat, in the form that it has if it is the first.
func (p *Prober) hearLocked(w *worker, id string, heartbeat liveness.Heartbeats) {
	if known := w.heard[id]; known != nil {
		known.Heard(heartbeat.At())
		return
	}
	w.heard[id] = new(heartbeat)
	p.retargetLocked(w)
}

func (p *Prober) passHeartbeatsLocked(w *worker, now time.Time) {
	for _, t := range w.targets {
		for id, heartbeats := range w.heard {
			t.Heard(id, *heartbeats)
		}
		p.judgeLocked(t, now)
	}
}

// keepListening reads the heartbeats that go to any coordinator, ours or Backend.AI's.
func (p *Prober) keepListening(ctx context.Context) {
	outage := pace.Outage{Log: p.Log, Task: "read the heartbeats of probed workers"}
	for ctx.Err() == nil {
		askedAt := time.Now()
		err := errors.Join(p.readDirect(ctx), p.readBackendAI(ctx))
		outage.Note(ctx, err)
		p.mu.Lock()
		if err == nil {
			p.heardAsOf = askedAt
		}
		p.reviewLocked(time.Now())
		interval := p.intervalLocked()
		p.mu.Unlock()
		pace.Sleep(ctx, interval/2)
	}
}

func (p *Prober) readDirect(ctx context.Context) error {
	reader, ok := p.Database.(ports.HeartbeatReader)
	if !ok {
		return nil
	}
	heartbeats, err := reader.DirectHeartbeats(ctx)
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range heartbeats {
		// An instance that is also in a registry is probed only if it keeps no keepalive there.
		if w := p.workers[h.Authority]; w != nil && w.has(h.InstanceID, true) && (w.heard[h.InstanceID] != nil || !w.has(h.InstanceID, false)) {
			p.hearLocked(w, h.InstanceID, liveness.NewHeartbeats(now.Add(-h.Age), usualHeartbeat, 0))
		}
	}
	return err
}

func (p *Prober) readBackendAI(ctx context.Context) error {
	if p.BackendAI == nil {
		return nil
	}
	ages, err := p.BackendAI.Ages(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for authority, w := range p.workers {
		if age, known := ages[authority]; known && w.stored != nil {
			p.hearLocked(w, liveness.BackendAI, liveness.NewHeartbeats(now.Add(-age), usualHeartbeat, 0))
		} else if w.heard[liveness.BackendAI] != nil {
			delete(w.heard, liveness.BackendAI)
			p.retargetLocked(w)
		}
	}
	return nil
}

// reviewLocked lets time pass for every target, and forgets the instances that are gone.
func (p *Prober) reviewLocked(now time.Time) {
	var held []string
	for authority, w := range p.workers {
		// A record is heard before it is stored, so its absence alone proves nothing.
		maps.DeleteFunc(w.heard, func(id string, h *liveness.Heartbeats) bool {
			return id != liveness.BackendAI && now.Sub(h.At()) > liveness.MaxSilence && !w.has(id, true) && !w.has(id, false)
		})
		p.passHeartbeatsLocked(w, now)
		if slices.ContainsFunc(w.targets, func(t *target) bool { return t.Held(now) }) {
			held = append(held, authority)
		}
		if w.stored == nil && len(w.heard) == 0 {
			delete(p.workers, authority)
		}
	}
	if slices.Sort(held); !slices.Equal(held, p.held) {
		if len(p.held) == 0 {
			p.Log.Warn("most probed workers fell silent together; they keep their status for a while", "at_most", liveness.MaxSilence)
		}
		p.held = held
		p.Changed()
	}
}
