package application_test

import (
	"context"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

func (f *fleet) keepEvicting(instanceIDs ...string) {
	f.every(100*time.Millisecond, func(context.Context) { f.registry.Evict(instanceIDs...) })
}

func TestSteadyEvictionDelaysALossByOneGraceAtMost(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.keepEvicting()
		f.wait(time.Second)
		before := f.link.listings.Load()
		f.announce("dead/1")
		f.wait(ttl + time.Second)
		if got := f.status(); got.HeldCount != 1 || got.Backends[0].HoldReason != liveness.EvictionReason {
			t.Errorf("%d held because %q, want one, for evictions", got.HeldCount, got.Backends[0].HoldReason)
		}
		f.wait(grace - 1250*time.Millisecond)
		f.expect("dead", discovered, missing)
		if got, want := f.link.listings.Load()-before, int64((ttl+grace)/poll)+1; got > want {
			t.Errorf("%d listings, want %d at most", got, want)
		}
		f.expectLogged(1, "evicts keys")
	})
}

func TestAWorkerWhoseKeysAreEvictedAgainAndAgainStaysAlive(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.keepAnnounced("plain/1")
		f.runAnnouncers("a", "b", "c", "d", "e")
		kept := f.runAnnouncer("kept")
		f.wait(poll)
		f.keepEvicting("plain/1", f.worker("kept").Instances[0].InstanceID)
		f.link.readWaits.Store(int64(200 * time.Millisecond)) // so that no read finds them
		f.wait(10 * grace)
		f.expect("plain", discovered)
		f.expect("kept", discovered)

		cut(true, kept)
		f.wait(2 * lapse)
		f.expect("kept", discovered, missing)
	})
}

func TestARecordThatExpiresBeforeItsKeepaliveIsNotHeldTwice(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.runAnnouncers("a", "b", "c", "d", "e")
		brief := f.runAnnouncer("brief", func(c *application.AnnouncerConfig) { c.Heartbeat = time.Second })
		f.keepEvicting()
		f.wait(poll)
		cut(true, brief)
		f.wait(2*lapse + lapse/8)
		f.expect("brief", discovered, missing)
	})
}
