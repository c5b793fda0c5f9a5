package application_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestCordonOutlivesRestartsAndThenExpires(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("edge/1")
		_, err := f.Cordon(t.Context(), "edge", "kernel upgrade", time.Now().Add(time.Minute))
		f.must(err)
		f.withdraw("edge/1")
		f.announce("edge/2")
		f.restart()
		if row, _ := f.db.Row("edge"); len(row.Spec.AcceptedTraffics) != 0 || row.Status != domain.Alive {
			t.Errorf("cordoned row = %+v", row)
		}
		f.wait(time.Minute)
		if row, _ := f.db.Row("edge"); len(row.Spec.AcceptedTraffics) != 1 {
			t.Errorf("row after the cordon's expiry = %+v", row)
		}
	})
}

func TestRetiredWorkerStaysRetiredWhileItHeartbeats(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.keepAnnounced("edge/1")
		_, err := f.Retire(t.Context(), "edge")
		f.must(err)
		f.registry.Flush()
		f.wait(2 * ttl)
		f.restart()
		f.expect("edge", discovered, "TERMINATED/RETIRED")
		f.announce("edge/2")
		f.expect("edge", discovered, "TERMINATED/RETIRED", recovered)
	})
}

func TestConcurrentRefreshesShareAListingOnAnyCoordinator(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		f.registry.Put(memory.Entry{Record: recordOf("edge/1"), TTL: ttl})
		f.link.listingTakes.Store(int64(time.Second))
		before := f.link.listings.Load()
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				if _, err := follower.Refresh(t.Context(), false); err != nil {
					t.Error(err)
				}
				if s := follower.Status(t.Context()); s.Census.Alive != 1 || s.Backends[0].Records != 1 || s.Leader {
					t.Errorf("status after a refresh = %+v", s)
				}
			})
		}
		calls.Wait()
		if got := f.link.listings.Load() - before; got > 2 {
			t.Errorf("50 refreshes took %d listings, want 2 at most", got)
		}
	})
}

func TestRefreshCountsWhatItChanged(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("moves/1", "goes/1", "returns/1")
		f.withdraw("returns/1")
		moved := recordOf("moves/1")
		moved.Spec.APIPort++
		for _, record := range []domain.Record{moved, recordOf("returns/2"), recordOf("new/1")} {
			f.registry.Put(memory.Entry{Record: record, TTL: ttl})
		}
		f.registry.Delete("goes/1")
		if got, err := f.Refresh(t.Context(), false); err != nil || got != (domain.Tally{Added: 1, Updated: 1, Recovered: 1, Lost: 1}) {
			t.Errorf("Refresh() = %+v, %v; want one of each", got, err)
		}
	})
}

func TestFollowerShowsTheLeadersLatestListing(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		f.wait(5 * poll)
		if got, want := follower.Status(t.Context()).LastSyncAt, f.status().LastSyncAt; !got.Equal(want) || time.Since(got) > poll {
			t.Errorf("the follower's last sync = %v, the leader's = %v", got, want)
		}
	})
}

func TestAvailabilityAndWarningsExplainAWorker(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		neighbour := recordOf("neighbour/1")
		neighbour.Spec.Hostname = "EDGE.example.com"
		f.must(f.registry.Announce(t.Context(), neighbour, time.Hour))
		f.announce("edge/1")
		f.wait(time.Minute)
		f.withdraw("edge/1")
		f.wait(time.Minute)
		f.announce("edge/2")
		f.wait(2 * time.Minute)

		workers := []domain.Worker{f.worker("edge")}
		if got, err := f.Availability(t.Context(), workers, time.Hour); err != nil || got[0].Uptime != 0.75 || got[0].Flaps != 1 {
			t.Errorf("Availability() = %+v, %v; want 75%% and one flap", got, err)
		}
		if got, err := f.Warnings(t.Context(), workers); err != nil || len(got[0]) != 1 || !slices.Equal(got[0][0].Subjects, []string{"neighbour"}) {
			t.Errorf("Warnings() = %+v, %v; want the overlap", got, err)
		}
	})
}
