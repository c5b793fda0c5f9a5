package application_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

func (f *fleet) expectBulk(changed, kept []string) func(application.BulkResult, error) {
	return func(got application.BulkResult, err error) {
		f.t.Helper()
		if err != nil || !slices.Equal(got.Changed, changed) || !slices.Equal(got.Kept, kept) {
			f.t.Errorf("got %+v, %v; want %v changed and %v kept", got, err, changed, kept)
		}
	}
}

func TestNobodyReplacesAColleaguesCordonUnawares(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("a/1", "b/1")
		al, bo, all := application.WithActor(t.Context(), "al"), application.WithActor(t.Context(), "bo"), domain.WorkerFilter{}
		first, err := f.CordonIf(al, "a", "disk", time.Time{}, &time.Time{})
		f.must(err)
		f.wait(time.Second)
		if _, err := f.CordonIf(bo, "a", "kernel", time.Time{}, &time.Time{}); !errors.Is(err, domain.ErrConflict) {
			t.Errorf("a cordon by one who saw none: %v", err)
		}
		f.expectBulk([]string{"b"}, []string{"a"})(f.CordonAll(bo, all, "kernel", time.Time{}, false))
		f.expectBulk([]string{"b"}, []string{"a"})(f.UncordonAll(bo, all, false))
		if got := f.worker("a").Cordon; *got != *first.Cordon || got.Actor != "al" {
			t.Errorf("cordon = %+v, want al's", got)
		}
		_, err = f.CordonIf(bo, "a", "kernel", time.Time{}, &first.Cordon.At)
		f.must(err)
		if _, err := f.UncordonIf(al, "a", &first.Cordon.At); !errors.Is(err, domain.ErrConflict) {
			t.Errorf("lifting a cordon that was replaced: %v", err)
		}
		f.expectBulk([]string{"a"}, nil)(f.UncordonAll(al, all, true))
	})
}

func TestAForcedRefreshIsPutDownToItsActor(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		f.announce("held/1")
		f.registry.Flush()
		f.wait(2 * time.Second)
		_, err := follower.Refresh(application.WithActor(t.Context(), "al"), true)
		f.must(err)
		f.announce("held/2")
		f.withdraw("held/2")
		f.expect("held", discovered, missing, recovered, unregistered)
		if events := f.events(); events[1].Actor != "al" || events[3].Actor != "" {
			t.Errorf("the losses are by %q and %q, want only the first by al", events[1].Actor, events[3].Actor)
		}
		f.stop()
		f.wait(time.Second)
		_, err = follower.Refresh(t.Context(), false)
		if got := follower.Status(t.Context()).Refresh; err != nil || got.ForcedBy != "al" {
			t.Errorf("under the next leader: %+v, %v", got, err)
		}
	})
}

func TestArchivingTakesTheLongDeadUntilTheyReturn(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.keepAnnounced("live/1")
		f.announce("old/1")
		f.wait(time.Hour)
		f.announce("recent/1")
		f.withdraw("recent/1")
		f.expectBulk([]string{"old"}, nil)(f.Archive(t.Context(), domain.WorkerFilter{}, time.Minute))
		f.expectBulk(nil, nil)(f.Archive(t.Context(), domain.WorkerFilter{Statuses: []domain.Status{domain.Alive}}, 0))
		if got := f.status().Census; got.Lost != 2 || got.ArchivedLost != 1 || got.LostUnexpectedly != 0 {
			t.Errorf("counts = %+v", got)
		}
		_, err := f.Retire(t.Context(), "old")
		if f.must(err); !f.worker("old").Archived {
			t.Error("a retirement ended the archiving")
		}
		if f.announce("old/2"); f.worker("old").Archived {
			t.Error("it is archived while ALIVE")
		}
	})
}

func TestAWorkerWhoseRowIsDeletedIsArchived(t *testing.T) {
	var p python
	withFleet(t, func(t *testing.T, f *fleet) {
		p.run(f)
		stop := p.takeHeartbeats(f)
		f.wait(15 * time.Second)
		if w := f.worker("edge"); time.Since(f.LastSeenAt(&w)) != 5*time.Second {
			t.Errorf("last seen at %v, want Backend.AI's last heartbeat", f.LastSeenAt(&w))
		}
		stop()
		f.db.SetRow("edge", nil)
		f.wait(poll)
		if _, found := f.db.Row("edge"); found || !f.worker("edge").Archived {
			t.Errorf("row = %v, worker = %+v", found, f.worker("edge"))
		}
	}, p.attach)
}

func TestTheVersionIsTheProxysOwn(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		bare := func(id, version string) {
			f.registry.Put(memory.Entry{
				Record: domain.Record{InstanceID: id, Authority: "edge", Version: version, RegisteredAt: time.Now()},
				Err:    &domain.BareRecordError{Authority: "edge"}, TTL: time.Hour,
			})
			f.wait(poll + time.Second)
		}
		sidecar := func(id, version string) {
			record := recordOf(id)
			record.Version = version
			f.must(f.registry.Announce(t.Context(), record, time.Hour))
			f.wait(time.Second)
		}
		expect := func(version string) {
			t.Helper()
			if got := f.worker("edge").Version; got != version {
				t.Errorf("version = %q, want %q", got, version)
			}
		}
		if bare("before-its-worker", "25.15.0"); f.status().Bare[0].Known {
			t.Error("a bare record is known before it has a worker")
		}
		sidecar("edge/1", domain.AnnouncerVersionPrefix+"v2.0.0")
		if expect("25.15.0"); !f.status().Bare[0].Known {
			t.Error("a bare record is not known once it has a worker")
		}
		bare("after-an-upgrade", "26.8.1")
		sidecar("edge/2", "v0.0.0-20261201000000-2bc2f8c00000")
		expect("26.8.1")
		f.restart()
		expect("26.8.1")
		sidecar("edge/3", "27.1.0")
		expect("27.1.0")
	})
}
