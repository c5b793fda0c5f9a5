package application_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// crowdedStore is a database whose board takes a while, and whose readers' connections may all be taken.
type crowdedStore struct {
	ports.Database
	crowded                     atomic.Bool
	boards, pages, largestQuery atomic.Int64
}

func (s *crowdedStore) connect(ctx context.Context) {
	if s.crowded.Load() && !ports.IsOwnWork(ctx) {
		<-ctx.Done()
	}
}

func (s *crowdedStore) Board(ctx context.Context) (ports.Board, error) {
	s.boards.Add(1)
	time.Sleep(time.Millisecond)
	return s.Database.Board(ctx)
}

func (s *crowdedStore) Events(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	s.connect(ctx)
	return s.Database.Events(ctx, query)
}

func (s *crowdedStore) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	s.pages.Add(1)
	s.connect(ctx)
	return s.Database.Workers(ctx, query)
}

func (s *crowdedStore) Census(ctx context.Context) (domain.WorkerCounts, error) {
	s.connect(ctx)
	return s.Database.Census(ctx)
}

func (s *crowdedStore) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	s.largestQuery.Store(max(s.largestQuery.Load(), int64(len(filter.Authorities)*limit)))
	return s.Database.LatestEvents(ctx, filter, limit)
}

// withFollower gives the fleet a second coordinator.
func withFollower(t *testing.T, test func(*testing.T, *fleet, *application.Coordinator, *crowdedStore)) {
	withFleet(t, func(t *testing.T, f *fleet) {
		store := &crowdedStore{Database: f.db.Peer()}
		follower, err := application.NewCoordinator(application.CoordinatorConfig{Store: store, Log: slog.New(slog.DiscardHandler)})
		f.must(err)
		f.background(func(ctx context.Context) { _ = follower.Run(ctx) })
		f.wait(time.Second)
		test(t, f, follower, store)
	})
}

func TestOwnWorkWaitsForNoReader(t *testing.T) {
	withFollower(t, func(t *testing.T, f *fleet, follower *application.Coordinator, store *crowdedStore) {
		subscription, err := follower.Follow(t.Context(), domain.Cursor{})
		f.must(err)
		defer subscription.Close()
		store.crowded.Store(true)
		f.announce("a/1")
		f.wait(time.Second)
		if status := follower.Status(t.Context()); status.Census.Alive != 1 || status.DatabaseError != "" || follower.Stats().LastEvent != 1 {
			t.Errorf("status = %+v at event %d, want the worker counted at event 1", status, follower.Stats().LastEvent)
		}
	})
}

func TestManyClientsShareReadsOfTheBoardAndHoldLessOfTheLog(t *testing.T) {
	withFollower(t, func(t *testing.T, f *fleet, follower *application.Coordinator, store *crowdedStore) {
		start, err := follower.Workers(t.Context(), domain.WorkerQuery{})
		f.must(err)
		for i := range 200 {
			f.registry.Put(memory.Entry{Record: recordOf(fmt.Sprintf("w%d/1", i)), TTL: ttl})
		}
		f.wait(2 * poll)
		before := store.boards.Load()
		var clients sync.WaitGroup
		var held atomic.Int64
		for range 100 {
			clients.Go(func() { f.must(follower.Ready(t.Context())) })
			clients.Go(func() {
				subscription, err := follower.Follow(t.Context(), start.Cursor)
				f.must(err)
				t.Cleanup(subscription.Close)
				changes, err := subscription.Next(t.Context())
				f.must(err)
				held.Add(int64(len(changes)))
			})
		}
		clients.Wait()
		synctest.Wait()
		if boards := store.boards.Load() - before; boards > 5 || held.Load() > 100*200/2 {
			t.Errorf("100 clients read the board %d times and hold %d events", boards, held.Load())
		}
	})
}

func TestLongHistoriesAreReadWholeInBoundedParts(t *testing.T) {
	withFollower(t, func(t *testing.T, f *fleet, follower *application.Coordinator, store *crowdedStore) {
		f.announce("a/1")
		for i := range 300 {
			_, err := f.Cordon(t.Context(), "a", fmt.Sprint(i), time.Time{})
			f.must(err)
		}
		filter := domain.EventFilter{Authorities: []string{"a"}}
		for i := range 999 {
			filter.Authorities = append(filter.Authorities, fmt.Sprint(i))
		}
		latest, err := follower.LatestEvents(t.Context(), filter, 1000)
		if err != nil || len(latest) != 1 || len(latest["a"]) != 301 || store.largestQuery.Load() > 25_000 {
			t.Errorf("got %d events, %v, asking for %d at once; want 301, and 25,000 at most", len(latest["a"]), err, store.largestQuery.Load())
		}
	})
}

func TestReadersYieldToAChange(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		_, err := f.Register(t.Context(), recordOf("a/1"))
		f.must(err)
		start := time.Now()
		if f.YieldToChanges(); time.Since(start) == 0 {
			t.Error("a reader went on while the change was being delivered")
		}
	})
}

func TestLargePagesAreReadOneAtATime(t *testing.T) {
	withFollower(t, func(t *testing.T, f *fleet, follower *application.Coordinator, store *crowdedStore) {
		store.crowded.Store(true)
		for _, limit := range []int{1000, 1000, 1000, 100} {
			go func() { _, _ = follower.Workers(t.Context(), domain.WorkerQuery{Limit: limit}) }()
		}
		if f.wait(time.Second); store.pages.Load() != 2 {
			t.Errorf("%d pages are being read, want one large and one small", store.pages.Load())
		}
	})
}
