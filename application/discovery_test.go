package application_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func TestHintsChangeStatusAtOnceAndKeepTheRow(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("edge/1")
		first := f.worker("edge")
		f.withdraw("edge/1")
		f.announce("edge/2")
		f.expect("edge", discovered, unregistered, recovered)
		if now := f.worker("edge"); now.ID != first.ID || !now.CreatedAt.Equal(first.CreatedAt) {
			t.Errorf("the restarted worker is %+v, want the row of %+v", now, first)
		}
		f.expectLogged(1, "authority=edge status=LOST source=REDIS reason=UNREGISTERED")
	})
}

func TestLosingEveryHintCostsOnlyTime(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.link.deaf.Store(true)
		f.announce("edge/1")
		f.expect("edge")
		f.wait(poll)
		f.withdraw("edge/1")
		f.expect("edge", discovered)
		f.wait(poll)
		f.expect("edge", discovered, missing)
	})
}

func TestCrashIsNoticedAtTheRecordsDeadline(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		crash := f.keepAnnounced("edge/1")
		f.wait(10 * beat)
		crash()
		f.wait(ttl - time.Millisecond)
		f.expect("edge", discovered)
		f.wait(50 * time.Millisecond)
		f.expect("edge", discovered, missing)
	}, func(c *application.CoordinatorConfig) { c.PollInterval = time.Hour })
}

func TestOlderListingNeverOverwritesANewerHint(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("leaves/1", "moves/1")
		f.registry.Put(memory.Entry{Record: recordOf("brief/1"), TTL: ttl})
		f.link.listingTakes.Store(int64(5 * time.Second))
		f.wait(poll) // a listing has read the store, and is on its way

		f.withdraw("leaves/1")
		f.withdraw("brief/1")
		f.announce("joins/1")
		moved := recordOf("moves/1")
		moved.Spec.APIPort = 1
		f.must(f.registry.Announce(t.Context(), moved, ttl))
		f.wait(6 * time.Second)

		f.expect("leaves", discovered, unregistered)
		f.expect("joins", discovered)
		f.expect("brief")
		if got := f.worker("moves").Spec.APIPort; got != 1 {
			t.Errorf("API port = %d, want the hinted 1", got)
		}
	})
}

func TestGoodbyeDoesNotOvertakeItsReplacement(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("edge/old")
		f.link.readTakes.Store(int64(time.Millisecond))
		f.announce("edge/new")
		f.withdraw("edge/old")
		f.wait(time.Second)
		f.expect("edge", discovered)
		if got := f.worker("edge").Instances; len(got) != 1 || got[0].InstanceID != "edge/new" {
			t.Errorf("instances = %+v, want only the new one", got)
		}
	})
}

func TestSlowReadOfAListingDelaysNoHint(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("replaced/1", "polite/1")
		f.registry.Delete("replaced/1")
		f.link.readTakes.Store(int64(1500 * time.Millisecond))
		f.background(func(ctx context.Context) { _, _ = f.Refresh(ctx, false) })
		f.wait(time.Second)
		f.link.readTakes.Store(int64(time.Millisecond))
		f.announce("replaced/2")
		f.withdraw("polite/1")
		f.wait(10 * time.Millisecond)
		f.expect("polite", discovered, unregistered)
		f.wait(time.Second)
		f.expect("replaced", discovered)
		if got := f.worker("replaced").Instances; len(got) != 1 || got[0].InstanceID != "replaced/2" {
			t.Errorf("instances = %+v, want only the new one", got)
		}
	})
}

func TestGoodbyeEndsTheInstanceInEveryBackend(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		etcd := memory.NewRegistry(domain.SourceEtcd)
		f.config.Registries = append(f.config.Registries, etcd)
		f.restart()
		f.announce("edge/1")
		f.must(etcd.Announce(t.Context(), recordOf("edge/1"), ttl))
		f.wait(poll)
		f.withdraw("edge/1")
		f.wait(5 * poll) // the record lingers in etcd
		f.restart()
		f.expect("edge", discovered, unregistered)
	})
}

func TestPartialListingChangesNoStatus(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for i := range 9 {
			f.keepAnnounced(fmt.Sprintf("edge-%d/1", i))
		}
		f.link.partial.Store(true)
		f.registry.Put(memory.Entry{Record: recordOf("a-new-one/1"), TTL: time.Hour})
		f.wait(10 * ttl)
		if got := len(f.events()); got != 9 {
			t.Errorf("%d events, want only the 9 discoveries", got)
		}
		if s := f.status(); s.Health != domain.Unavailable || s.Backends[0].LastError != "one shard did not answer" {
			t.Errorf("status = %+v, want it unavailable with the cause", s)
		}
		if _, err := f.Refresh(t.Context(), true); !errors.Is(err, domain.ErrUnavailable) {
			t.Errorf("Refresh() = %v, want it unavailable", err)
		}
		f.expectLogged(1, "listing failed")
	})
}

func TestRecordThatAScanMissesIsNotMissing(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.keepAnnounced("edge/1")
		f.link.skipped.Store(true)
		f.wait(3 * poll)
		f.expect("edge", discovered)
	})
}

func TestGroupOverTheLimitFailsItsListing(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("a/1", "b/1", "c/1")
		f.wait(poll)
		if s := f.status(); s.Census.Alive != 2 || !strings.Contains(s.Backends[0].LastError, "--max-records") {
			t.Errorf("status = %+v, want 2 workers and an error that names the limit", s)
		}
	}, func(c *application.CoordinatorConfig) { c.MaxRecords = 2 })
}

func TestBadRecordsAreReportedOnceAndAffectNoOther(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("turns-bad/1")
		broken := recordOf("turns-bad/1")
		broken.Spec.PortRange = domain.PortRange{Start: 9, End: 8}
		f.registry.Put(memory.Entry{Record: broken, TTL: ttl})
		f.registry.Put(memory.Entry{Record: recordOf("stock/\x00"), Err: &domain.BareRecordError{Authority: "stock"}, TTL: ttl})
		f.registry.Put(memory.Entry{Record: recordOf("good/1"), TTL: time.Hour})
		f.wait(3 * poll)
		s := f.status()
		if s.Health != domain.Healthy || s.Backends[0].Records != 3 || len(s.Rejected) != 1 || s.Rejected[0].Field != "port_range" ||
			len(s.Bare) != 1 || s.Bare[0].Authority != "stock" || strings.Contains(s.Bare[0].Key, "\x00") {
			t.Errorf("status = %+v", s)
		}
		f.expectLogged(1, "record rejected")
		f.restart()
		f.expect("good", discovered)
		f.expect("stock")
		f.expect("turns-bad", discovered)
		if got := f.worker("turns-bad").Spec.PortRange.Start; got != 10205 {
			t.Errorf("first port = %d, want the last good one", got)
		}

		f.wait(ttl)
		f.expect("turns-bad", discovered, missing)
		if s := f.status(); s.RejectedCount+s.BareCount != 0 {
			t.Errorf("expired records are still listed: %+v", s)
		}
	})
}

func TestRejectedRecordsAreListedUpToALimit(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for i := range domain.MaxListedRecords + 5 {
			f.registry.Put(memory.Entry{Record: domain.Record{InstanceID: fmt.Sprint(i)}, TTL: ttl})
		}
		f.wait(poll)
		if s := f.status(); len(s.Rejected) != domain.MaxListedRecords || len(s.MoreRejected) != 5 || s.RejectedCount != domain.MaxListedRecords+5 {
			t.Errorf("%d records listed of %d", len(s.Rejected), s.RejectedCount)
		}
	})
}

func TestStaleRecordsAreListedUntilTheyBeatOrGo(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		expect := func(want ...string) {
			t.Helper()
			f.wait(poll + time.Second)
			var got []string
			s := f.status()
			for _, record := range s.Stale {
				got = append(got, record.Authority)
			}
			if fmt.Sprint(got) != fmt.Sprint(want) || s.StaleCount != len(want) || s.RejectedCount != 0 {
				t.Errorf("stale = %v, want %v; status = %+v", got, want, s)
			}
		}
		f.registry.Put(memory.Entry{Record: recordOf("old/1"), HeartbeatAt: time.Now().Add(-time.Hour)})
		f.registry.Put(memory.Entry{Record: recordOf("stops/1"), HeartbeatAt: time.Now()})
		expect("old")
		f.wait(staleAfter)
		expect("old", "stops")
		f.restart()
		expect("old", "stops")
		f.registry.Put(memory.Entry{Record: recordOf("old/1"), HeartbeatAt: time.Now()})
		f.registry.Delete("stops/1")
		expect()
	})
}

func TestRecordThatChangesItsAuthorityMoves(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("old/1")
		renamed := recordOf("old/1")
		renamed.Authority = "new"
		f.must(f.registry.Announce(t.Context(), renamed, ttl))
		f.wait(0)
		f.expect("old", discovered, missing)
		f.expect("new", discovered)
	})
}

func TestRecordWithoutExpiryIsAgedOnOurClock(t *testing.T) {
	for name, skew := range map[string]time.Duration{"ahead": 24 * time.Hour, "right": 0, "behind": -24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				heartbeat := func(context.Context) {
					f.registry.Put(memory.Entry{Record: recordOf("edge/1"), HeartbeatAt: time.Now().Add(skew)})
				}
				crash := f.every(beat, heartbeat)
				if f.wait(poll); skew < 0 {
					f.expect("edge") // stale at first sight
				}
				f.wait(10*beat - poll)
				crash()
				f.wait(staleAfter - time.Second)
				f.expect("edge", discovered)
				f.wait(poll + time.Second)
				f.expect("edge", discovered, expired)

				f.restart() // the verdict outlives the coordinator
				f.wait(2 * poll)
				f.expect("edge", discovered, expired)
				heartbeat(t.Context())
				f.wait(poll)
				f.expect("edge", discovered, expired, recovered)
			})
		})
	}
}

func TestWorkFollowsChange(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		for i := range 50 {
			f.announce(fmt.Sprintf("edge-%d/1", i))
		}
		f.wait(poll + time.Second)
		writes, loads := f.store.writes.Load(), f.store.loads.Load()
		f.wait(5 * poll)
		if got := f.store.writes.Load() - writes; got != 0 {
			t.Errorf("idle polls wrote %d times", got)
		}

		before := f.worker("edge-0")
		for i := range 50 {
			f.announce(fmt.Sprintf("edge-%d/1", i))
		}
		f.wait(2 * poll)
		after := f.worker("edge-0")
		if got := f.store.writes.Load() - writes; got > 2 || !after.LastSeenAt.After(before.LastSeenAt) || !after.UpdatedAt.Equal(before.UpdatedAt) {
			t.Errorf("50 heartbeats took %d writes and left %+v, want a batch or two that move only LastSeenAt", got, after)
		}

		f.withdraw("edge-7/1")
		if got := f.store.loads.Load() - loads; got != 1 {
			t.Errorf("one change loaded %d workers", got)
		}
	})
}

func TestDriftedRowIsRepairedAndForeignRowLeftAlone(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("ours/1")
		row, _ := f.db.Row("ours")
		foreign := row
		foreign.ID[0]++
		f.db.SetRow("theirs", &foreign)
		row.Status, row.OccupiedSlots = domain.Lost, 7
		f.db.SetRow("ours", &row)
		f.wait(poll)
		f.expect("ours", discovered)
		f.wait(2 * ttl)
		f.expect("theirs", "ALIVE/MIRRORED")
		if got := f.worker("ours").OccupiedSlots; got != 7 {
			t.Errorf("occupied slots = %d, want 7", got)
		}
	})
}

func TestRefusedRowHoldsUpNoOther(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("picky/old")
		f.store.refusals.Store("picky", func(o domain.Outcome) error {
			if o.Worker.Spec.Protocol == domain.VNC {
				return &domain.FieldError{Field: "protocol", Problem: "is not in this database's enum"}
			}
			return nil
		})
		vnc := recordOf("picky/new")
		vnc.Spec.Protocol = domain.VNC
		f.registry.Put(memory.Entry{Record: vnc, TTL: time.Hour})
		f.registry.Put(memory.Entry{Record: recordOf("good/1"), TTL: time.Hour})
		f.registry.Delete("picky/old")
		f.wait(4 * poll)
		f.expect("good", discovered)
		f.expect("picky", discovered, missing)
		if s := f.status(); len(s.Rejected) != 1 || s.Rejected[0].Field != "protocol" {
			t.Errorf("rejected = %+v, want the protocol", s.Rejected)
		}
		f.expectLogged(1, "record rejected")

		f.store.refusals.Clear()
		f.wait(poll)
		f.expect("picky", discovered, missing, recovered)
		if s := f.status(); len(s.Rejected) != 0 {
			t.Errorf("rejected = %+v after the database took it", s.Rejected)
		}
	})
}

func TestLockedRowIsRetriedAndReported(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("locked/1", "free/1")
		f.store.refusals.Store("locked", func(domain.Outcome) error { return ports.ErrRowBusy })
		f.withdraw("locked/1")
		f.withdraw("free/1")
		f.expect("free", discovered, unregistered)
		if s := f.status(); s.Health != domain.Degraded || !strings.Contains(s.WriteError, `"locked"`) {
			t.Errorf("status = %+v, want it to name the locked worker", s)
		}
		f.store.refusals.Clear()
		f.wait(3 * time.Second)
		f.expect("locked", discovered, unregistered)
		if s := f.status(); s.Health != domain.Healthy {
			t.Errorf("status = %+v, want it healthy again", s)
		}
	})
}
