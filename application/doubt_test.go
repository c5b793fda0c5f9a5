package application_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestDisturbedStoreLosesOnlyTheDeadAndOnlyAfterTheGrace(t *testing.T) {
	disturbances := map[string]func(*fleet){
		"flushed": func(f *fleet) { f.registry.Flush() },
		"unavailable": func(f *fleet) {
			f.registry.Fail(errRefused)
			f.wait(2*ttl + 5*time.Second)
			f.registry.Fail(nil)
		},
		"stalled": func(f *fleet) { // too briefly for any call to fail
			f.link.stalledUntil.Store(time.Now().Add(2500 * time.Millisecond).UnixNano())
			f.registry.Delete("live/1")
			f.registry.Delete("dead/1")
			f.wait(2500 * time.Millisecond)
		},
	}
	for reason, disturb := range disturbances {
		t.Run(reason, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				f.keepAnnounced("live/1")
				f.announce("dead/1")
				disturb(f)
				f.wait(time.Second)
				s := f.status()
				if s.Health != domain.Degraded || !slices.Equal(s.Held, []string{"dead", "live"}) || !f.Held("dead") ||
					!strings.Contains(s.Backends[0].HoldReason, reason) {
					t.Errorf("status = %+v, want both held because the registry was %s", s, reason)
				}
				f.wait(grace - 2*time.Second)
				f.expect("dead", discovered)
				f.wait(2 * time.Second)
				f.expect("dead", discovered, missing)
				f.expect("live", discovered)
				if s := f.status(); s.Health != domain.Healthy || s.HeldCount != 0 || !s.Backends[0].HoldUntil.IsZero() {
					t.Errorf("status after the grace = %+v", s)
				}
				f.expectLogged(1, "registry is in doubt")
			})
		})
	}
}

func TestFlushJustBeforeAReadIsNoticed(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("edge/1")
		f.wait(100 * time.Millisecond) // between two probes
		f.registry.Flush()
		_, err := f.Refresh(t.Context(), false)
		f.must(err)
		f.expect("edge", discovered)
		if s := f.status(); s.Backends[0].Records != 0 {
			t.Errorf("an empty registry is said to hold %d records", s.Backends[0].Records)
		}
	})
}

func TestOutageIsNamedAndChangesNothing(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("edge/1")
		f.registry.Fail(errRefused)
		since := time.Now()
		f.wait(10 * ttl)
		f.restart()
		f.wait(ttl)
		f.expect("edge", discovered)
		if s := f.status(); s.Health != domain.Unavailable || s.Backends[0].LastError != "connection refused" || s.Backends[0].FailingSince.Before(since) {
			t.Errorf("status = %+v", s)
		}
		f.expectLogged(2, "registry is unavailable") // once by each coordinator
	})
}

func TestGoodbyeAndForcedRefreshEndAHold(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("polite/1", "dead/1")
		f.registry.Flush()
		f.wait(time.Second)
		f.withdraw("polite/1")
		f.expect("polite", discovered, unregistered)
		for force, want := range []domain.Tally{{}, {Lost: 1}} {
			if got, err := f.Refresh(t.Context(), force == 1); got != want || err != nil {
				t.Errorf("Refresh(force %d) = %+v, %v; want %+v", force, got, err, want)
			}
		}
		if s := f.Status(t.Context()); s.Health != domain.Healthy || s.Census.Lost != 2 {
			t.Errorf("status just after the refresh = %+v", s)
		}
	})
}

func TestEndedHoldStaysEndedUnderTheNextLeader(t *testing.T) {
	for name, disturb := range map[string]func(*memory.Registry){
		"flush":    (*memory.Registry).Flush,
		"eviction": func(r *memory.Registry) { r.Evict("evicted/1") },
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				follower := f.start()
				f.announce("evicted/1")
				f.wait(time.Second)
				disturb(f.registry)
				f.wait(time.Second)
				_, err := f.Refresh(t.Context(), true)
				f.must(err)
				f.announce("dead/1")
				f.stop()
				f.node = follower
				f.wait(5 * time.Second)
				f.registry.Delete("dead/1")
				f.wait(poll + time.Second)
				f.expect("dead", discovered, missing)
				if s := f.status(); !s.Leader || s.Backends[0].HoldReason != "" {
					t.Errorf("status = %+v, want a leader and no hold", s)
				}
			})
		})
	}
}

func TestHoldEndsInAStoreThatIsDisturbedForEver(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.announce("dead/1")
		f.every(grace/2, func(context.Context) { f.registry.Flush() })
		f.wait(4*grace + time.Second)
		f.expect("dead", discovered, missing)
	})
}

func TestOurOwnRestartStartsNoHold(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.announce("dead/1")
		f.stop()
		f.wait(ttl)
		f.restart()
		f.expect("dead", discovered, missing)
	})
}

func TestNextLeaderKnowsWhatTheLastOneDid(t *testing.T) {
	// Each leaves the worker missing, and returns how much of its hold has passed.
	scenes := map[string]func(*fleet) time.Duration{
		"flush while nobody leads": func(f *fleet) time.Duration {
			f.stop()
			f.registry.Flush()
			return 0
		},
		"outage that ends while nobody leads": func(f *fleet) time.Duration {
			f.registry.Fail(errRefused)
			f.wait(2 * ttl)
			f.stop()
			f.registry.Fail(nil)
			return 0
		},
		"hold under way": func(f *fleet) time.Duration {
			f.registry.Flush()
			f.wait(grace / 2)
			return grace / 2
		},
		"backend no longer configured": func(f *fleet) time.Duration {
			f.config.Registries = nil
			return 0
		},
		"another service group": func(f *fleet) time.Duration {
			f.config.ServiceGroup = "other"
			f.registry.Delete("edge/1")
			return 0
		},
	}
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				f.announce("edge/1")
				passed := scene(f)
				f.restart()
				f.wait(grace - passed - 3*time.Second)
				f.expect("edge", discovered)
				if s := f.status(); s.HeldCount != 1 || len(s.Backends) != len(f.config.Registries) {
					t.Errorf("status = %+v, want one held worker", s)
				}
				f.wait(4 * time.Second)
				f.expect("edge", discovered, missing)
			})
		})
	}
}

func TestOutageIsHeldThoughTheDatabaseWasDownToo(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.keepAnnounced("edge/1")
		f.store.down.Store(true)
		f.db.Depose()
		f.registry.Fail(errRefused)
		f.wait(2*ttl + 5*time.Second)
		f.registry.Fail(nil)
		f.wait(5 * time.Second)
		f.store.down.Store(false)
		f.wait(2 * grace)
		f.expect("edge", discovered)
	})
}

func TestOutageIsNotAnAgedRecordsSilence(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		heartbeat := func() { f.registry.Put(memory.Entry{Record: recordOf("edge/1"), HeartbeatAt: time.Now()}) }
		heartbeat()
		f.wait(poll)
		f.registry.Fail(errRefused)
		f.wait(2 * staleAfter)
		f.registry.Fail(nil)
		f.wait(beat)
		heartbeat()
		f.wait(grace)
		f.expect("edge", discovered)
		f.wait(staleAfter)
		f.expect("edge", discovered, expired)
	})
}

func TestCoordinatorStartsWhileEverythingIsDown(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.stop()
		f.registry.Put(memory.Entry{Record: recordOf("edge/1"), TTL: time.Hour})
		f.registry.Fail(errRefused)
		store := &faultyStore{Database: f.db.Peer()}
		store.down.Store(true)
		f.config.Store = store
		c, err := application.NewCoordinator(f.config)
		f.must(err)
		f.background(func(ctx context.Context) { f.must(c.Run(ctx)) })
		f.wait(time.Minute)
		if s := c.Status(t.Context()); s.Health != domain.Unavailable || s.DatabaseError == "" || c.Ready(t.Context()) == nil {
			t.Errorf("status without a database = %+v", s)
		}
		store.down.Store(false)
		f.wait(5 * time.Second)
		f.must(c.Ready(t.Context()))
		f.registry.Fail(nil)
		f.wait(time.Second)
		f.expect("edge", discovered)
		if s := c.Status(t.Context()); s.Health != domain.Healthy {
			t.Errorf("status after recovery = %+v", s)
		}
	})
}
