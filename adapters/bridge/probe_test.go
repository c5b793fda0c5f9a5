package bridge

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// probedWorld has a worker with a port, and a store that keeps the reasons of goodbyes.
type probedWorld struct {
	*world
	// The world's mutex guards these.
	port    error
	checks  int
	reasons []domain.Reason
}

func newProbedWorld(t *testing.T) *probedWorld {
	w := &probedWorld{world: newWorld(t), port: ports.ErrRefused}
	w.config.Probe = func(domain.Spec) ports.Probe { return w }
	w.config.Announcer.Stores, w.config.Announcer.HealthPolicy.Interval = []ports.Announcer{w}, 10*time.Millisecond
	return w
}

func (w *probedWorld) Check(context.Context) (err error) {
	w.change(func() { err, w.checks = w.port, w.checks+1 })
	return err
}

func (w *probedWorld) Await(ctx context.Context, longest time.Duration) bool {
	pause(ctx, longest, nil)
	return false
}

func (w *probedWorld) Close() error { return nil }

func (w *probedWorld) Withdraw(ctx context.Context, record domain.Record) error {
	return w.WithdrawFor(ctx, record, "")
}

func (w *probedWorld) WithdrawFor(ctx context.Context, record domain.Record, reason domain.Reason) error {
	w.change(func() { w.reasons = append(w.reasons, reason) })
	return w.world.Withdraw(ctx, record)
}

// setPort returns once the bridge has acted on a check of it.
func (w *probedWorld) setPort(err error) {
	w.change(func() { w.port, w.checks = err, 0 })
	w.await("some checks", func() bool { return w.checks > 2 })
}

func (w *probedWorld) awaitGoodbyes(want ...domain.Reason) {
	w.t.Helper()
	w.await("the goodbyes", func() bool { return slices.Equal(w.reasons, want) })
}

func TestProbeDecidesOnlyOnceThePortHasAnswered(t *testing.T) {
	w := newProbedWorld(t)
	b := w.startBridge()
	path := b.startWorker()
	w.setPort(ports.ErrRefused)
	first := w.awaitRecord(0)

	w.setPort(nil)
	w.setPort(ports.ErrHung)
	w.awaitGoodbyes(domain.Unresponsive)
	if b.expect(200, "PATCH", path, ""); b.snapshot().InstanceID != "" {
		t.Error("a heartbeat announced a worker whose port fails")
	}
	w.setPort(nil)
	if w.awaitRecord(1).InstanceID == first.InstanceID {
		t.Error("it recovered under the id that had said goodbye")
	}

	// A crash while no bridge runs is known to the next, and a restart begins afresh.
	b.stop()
	w.change(func() { w.port = ports.ErrRefused })
	b = w.startBridge()
	w.awaitGoodbyes(domain.Unresponsive, domain.Refused)
	b.startWorker()
	w.setPort(ports.ErrRefused)
	w.awaitRecord(2)
}

func TestDeleteAfterTheRefusalSaysThatTheStopWasMeant(t *testing.T) {
	w := newProbedWorld(t)
	b := w.startBridge()
	path := b.startWorker()
	w.setPort(nil)
	w.setPort(ports.ErrRefused)
	w.awaitGoodbyes(domain.Refused)
	b.expect(200, "DELETE", path, "")
	w.awaitGoodbyes(domain.Refused, "")
	if w.setPort(nil); b.snapshot().InstanceID != "" {
		t.Error("whoever took the port of a stopped worker was announced")
	}
}
