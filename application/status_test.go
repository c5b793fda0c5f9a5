package application_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func TestRefreshFailsUnlessItsChangesAreCommitted(t *testing.T) {
	for name, block := range map[string]func(*fleet){
		"a locked table": func(f *fleet) {
			f.store.refuseUpdates.Store(true)
			f.store.updateTakes.Store(int64(2 * time.Second))
		},
		"a locked row": func(f *fleet) { f.store.refusals.Store("edge", func(domain.Outcome) error { return ports.ErrRowBusy }) },
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				block(f)
				restarts := 0
				f.every(time.Second, func(ctx context.Context) {
					restarts++
					_ = f.registry.Announce(ctx, recordOf(fmt.Sprint("edge/", restarts)), ttl)
				})
				for range 10 {
					if _, err := f.Refresh(t.Context(), false); !errors.Is(err, domain.ErrUnavailable) {
						t.Fatalf("Refresh() = %v with %d events, want it unavailable", err, len(f.events()))
					}
				}
			})
		})
	}
}

func TestEveryHeldWorkerSaysSo(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		const size = domain.MaxListedRecords + 500
		follower, ids := f.start(), make([]string, size)
		for i := range ids {
			ids[i] = fmt.Sprint("edge-", i, "/1")
		}
		f.announce(ids...)
		f.wait(time.Second)
		f.registry.Flush()
		f.wait(2 * time.Second)
		for _, n := range []*node{f.node, follower} {
			held := 0
			for _, id := range ids {
				if n.Held(recordOf(id).Authority) {
					held++
				}
			}
			if status := n.Status(t.Context()); held != size || status.HeldCount != size || len(status.Held) != domain.MaxListedRecords {
				t.Errorf("%d say that they are held, %d are counted and %d listed; want %d", held, status.HeldCount, len(status.Held), size)
			}
		}
	})
}

func TestHealthyMeansThatOurOwnWorkGetsDone(t *testing.T) {
	const long = int64(50 * time.Second)
	for words, stall := range map[string]func(f *fleet, follower *node){
		"the leader has not reported": func(_ *fleet, follower *node) { follower.store.deaf.Store(true) },
		"changes have waited":         func(f *fleet, _ *node) { f.store.updateTakes.Store(long); f.announce("edge/1") },
		"a listing of memory://redis": func(f *fleet, _ *node) { f.link.listingTakes.Store(long); f.wait(poll) },
		"to time out direct workers": func(f *fleet, _ *node) {
			f.store.afterOverdue.Store(new(func(ports.Overdue) { _ = pause(f.t.Context(), time.Duration(long)) }))
		},
	} {
		t.Run(words, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *fleet) {
				follower := f.start()
				var followed atomic.Value
				f.background(func(ctx context.Context) {
					for status := range follower.FollowStatus(ctx) {
						followed.Store(status)
					}
				})
				expect := func(health domain.Health, words string) {
					t.Helper()
					for _, got := range []domain.DiscoveryStatus{follower.Status(t.Context()), followed.Load().(domain.DiscoveryStatus)} {
						if got.Health != health || !strings.Contains(got.StaleReason, words) {
							t.Errorf("%s because %q, want %s and %q", got.Health, got.StaleReason, health, words)
						}
					}
				}
				f.wait(time.Minute)
				expect(domain.Healthy, "")
				stall(f, follower)
				f.wait(15 * time.Second)
				expect(domain.Degraded, words)

				follower.store.deaf.Store(false)
				f.store.updateTakes.Store(0)
				f.link.listingTakes.Store(0)
				f.store.afterOverdue.Store(nil)
				f.wait(time.Minute)
				expect(domain.Healthy, "")
			})
		})
	}
}

// fussySink refuses the events of one worker, and asks for a wait.
type fussySink struct {
	recorder
	refusals atomic.Int64
}

func (s *fussySink) Deliver(ctx context.Context, change domain.Change) error {
	if change.Authority == "refused" {
		s.refusals.Add(1)
		return &ports.RetryLaterError{Err: errRefused, After: 10 * time.Minute}
	}
	return s.recorder.Deliver(ctx, change)
}

func TestAnEventThatASinkRefusesShowsAndCanBeSkipped(t *testing.T) {
	var sink fussySink
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		for _, id := range []string{"first/1", "refused/1", "last/1"} {
			f.keepAnnounced(id)
		}
		f.wait(15 * time.Minute)
		log, status := f.events(), follower.Status(t.Context())
		if got := status.SinkErrors; status.Health != domain.Degraded || len(got) != 1 || got[0].Event != log[1].Cursor || sink.refusals.Load() != 2 {
			t.Fatalf("%s with %+v after %d attempts; want DEGRADED, the second event and 2", status.Health, got, sink.refusals.Load())
		}
		if _, ok := errors.AsType[*domain.FieldError](follower.SkipEvent(t.Context(), sink.Name(), log[2].Cursor)); !ok {
			t.Error("an event that was never tried could be skipped")
		}
		f.must(follower.SkipEvent(t.Context(), sink.Name(), log[1].Cursor))
		if got := follower.Status(t.Context()).Health; got != domain.Healthy || sink.cursor() != log[2].Cursor {
			t.Errorf("%s, and the sink is at %v; want HEALTHY and %v", got, sink.cursor(), log[2].Cursor)
		}
	}, func(c *application.CoordinatorConfig) { c.Sinks = []ports.Sink{&sink} })
}
