package detect

import (
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// sample runs from a fault until the subscriber has word of it.
type sample struct {
	seconds float64
	reason  string
}

func timeLoss(t testing.TB, f fleet, w *harness.Worker, fault fault) sample {
	began := time.Now()
	fault.inflict(w)
	var lostAt time.Time
	var reason string
	adaptertest.Eventually(t, w.Authority+" at "+w.Host.IP+" to be lost after: "+fault.name, func() (lost bool) {
		lostAt, reason, lost = f.loss(w)
		return lost
	})
	if lostAt.Before(began) {
		t.Errorf("%s at %s was lost %v before its fault: %s", w.Authority, w.Host.IP, began.Sub(lostAt), reason)
	}
	return sample{lostAt.Sub(began).Seconds(), reason}
}

func TestADeadHostIsLostAndItsNeighbourIsNot(t *testing.T) {
	f := startRollcall(t, pgtest.Start(t), registries[0], harness.Sidecar)
	victim, neighbour := f.start("victim"), f.start("neighbour")
	f.awaitAlive(victim)
	f.awaitAlive(neighbour)
	if got := timeLoss(t, f, victim, fault{"host dies", (*harness.Worker).KillHost}); got.reason != "MISSING" {
		t.Errorf("reason = %s, want MISSING", got.reason)
	}
	f.coordinator.AwaitWorker(neighbour.Authority, "ALIVE")
}
