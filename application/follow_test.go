package application_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// recorder collects changes, as a subscriber, a handler or a sink.
type recorder struct {
	failing atomic.Bool
	mu      sync.Mutex
	events  []domain.Event
}

func (r *recorder) Name() string { return "recorder" }

func (r *recorder) Deliver(_ context.Context, change domain.Change) error {
	if r.failing.Load() {
		return errRefused
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if change.Worker.Authority == change.Authority {
		r.events = append(r.events, change.Event)
	}
	return nil
}

func (r *recorder) cursor() domain.Cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) == 0 {
		return domain.Cursor{}
	}
	return r.events[len(r.events)-1].Cursor
}

// follow resumes on a coordinator, and reads until it is stopped.
func (r *recorder) follow(f *fleet, on *node, after domain.Cursor) (stop func()) {
	f.t.Helper()
	subscription, err := on.Follow(f.t.Context(), after)
	f.must(err)
	return f.background(func(ctx context.Context) {
		defer subscription.Close()
		for {
			changes, err := subscription.Next(ctx)
			if err != nil {
				return
			}
			for _, change := range changes {
				f.must(r.Deliver(ctx, change))
			}
		}
	})
}

// expectWholeLog checks that the recorder has every event once, in order.
func (r *recorder) expectWholeLog(f *fleet) {
	f.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	want := f.events()
	if len(want) == 0 || !slices.EqualFunc(r.events, want, func(a, b domain.Event) bool { return a.Cursor == b.Cursor && a.To == b.To }) {
		f.t.Errorf("recorded %d events that are not the log's %d", len(r.events), len(want))
	}
}

func (f *fleet) churn(rounds int) {
	for range rounds {
		id := fmt.Sprintf("edge/%d", len(f.events()))
		f.announce(id)
		f.withdraw(id)
	}
}

func TestSubscriberResumesOnAnotherCoordinatorWithNoGap(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		var r recorder
		stop := r.follow(f, f.node, domain.Cursor{})
		f.churn(3)
		stop()
		f.churn(3)
		follower := f.start()
		follower.store.deaf.Store(true) // polling the log is enough
		r.follow(f, follower, r.cursor())
		f.churn(3)
		f.stop()
		f.wait(time.Second)
		f.churn(3)
		r.expectWholeLog(f)
		if !follower.Stats().Leader {
			t.Error("the follower has not taken over")
		}
	})
}

func TestStalledSubscriberDelaysNobodyAndMissesNothing(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		stalled, err := f.Follow(t.Context(), domain.Cursor{})
		f.must(err)
		defer stalled.Close()
		var prompt recorder
		prompt.follow(f, f.node, domain.Cursor{})
		const burst = 2*domain.MaxPageSize + 1
		for i := range burst {
			f.must(f.registry.Announce(t.Context(), recordOf(fmt.Sprint(i)), time.Hour))
		}
		f.wait(0)
		prompt.expectWholeLog(f)

		f.wait(poll) // by now the burst is only in the database
		for next := int64(1); next <= burst; {
			changes, err := stalled.Next(t.Context())
			f.must(err)
			for _, change := range changes {
				if change.Cursor.Seq != next {
					t.Fatalf("got event %d, want %d", change.Cursor.Seq, next)
				}
				next++
			}
		}
	})
}

func TestCommitWhoseReplyIsLostGivesOneEvent(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		var r recorder
		r.follow(f, f.node, domain.Cursor{})
		f.store.loseReplies.Store(true)
		f.announce("edge/1")
		f.wait(poll)
		f.store.loseReplies.Store(false)
		f.wait(2 * time.Second)
		f.expect("edge", discovered)
		r.expectWholeLog(f)
	})
}

func TestChangesWaitOutTheDatabase(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.announce("goes/1", "restarts/1")
		f.status()
		f.store.down.Store(true)
		f.withdraw("goes/1")
		f.withdraw("restarts/1")
		f.wait(poll)
		f.announce("restarts/2", "comes/1")
		if s := f.status(); s.Health != domain.Unavailable || s.DatabaseError == "" || s.Census.Alive != 2 || f.Stats().PendingWorkers != 3 {
			t.Errorf("status = %+v with %d pending", s, f.Stats().PendingWorkers)
		}
		f.store.down.Store(false)
		f.wait(2 * time.Second)
		f.expect("goes", discovered, unregistered)
		f.expect("comes", discovered)
		f.expect("restarts", discovered) // LOST would be false by now
		_, err := f.Refresh(t.Context(), false)
		f.must(err)
	})
}

func TestCursorThatCannotBeHonouredExpires(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		behind, err := f.Follow(t.Context(), domain.Cursor{})
		f.must(err)
		defer behind.Close()
		old := behind.Cursor()
		f.churn(1)
		f.wait(2 * time.Hour)
		for name, cursor := range map[string]domain.Cursor{
			"pruned": old, "foreign": {Log: "other", Seq: 2}, "from before a restore": {Log: old.Log, Seq: 3},
		} {
			if _, err := f.Follow(t.Context(), cursor); !errors.Is(err, domain.ErrCursorExpired) {
				t.Errorf("%s cursor: %v, want it expired", name, err)
			}
		}
		if _, err := behind.Next(t.Context()); !errors.Is(err, domain.ErrCursorExpired) {
			t.Errorf("Next() = %v, want it expired", err)
		}
		current, err := f.Follow(t.Context(), domain.Cursor{Log: old.Log, Seq: 2})
		f.must(err) // however old, nothing after it is gone
		current.Close()
	}, func(c *application.CoordinatorConfig) { c.EventRetention = time.Hour })
}

func TestHandlersAreIndependent(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		var r recorder
		f.start(func(c *application.Coordinator) {
			c.OnChange(func(context.Context, domain.Change) { panic("oops") })
			c.OnChange(func(ctx context.Context, _ domain.Change) { <-ctx.Done() })
			c.OnChange(func(ctx context.Context, change domain.Change) { f.must(r.Deliver(ctx, change)) })
		})
		f.churn(2)
		r.expectWholeLog(f)
		f.expectLogged(4, "handler panicked")
	})
}

func TestSinkGetsEveryChangeInOrderThroughFailuresAndRestarts(t *testing.T) {
	var sink recorder
	withFleet(t, func(t *testing.T, f *fleet) {
		f.start() // a follower must not deliver too
		f.churn(2)
		sink.failing.Store(true)
		f.churn(2)
		f.wait(time.Minute)
		if got := f.Stats().Sinks[0]; got.Backlog != 4 || got.Failures == 0 {
			t.Errorf("sink stats = %+v, want a backlog of 4", got)
		}
		f.restart()
		f.churn(1)
		sink.failing.Store(false)
		f.wait(time.Minute)
		sink.expectWholeLog(f)
	}, func(c *application.CoordinatorConfig) { c.Sinks = []ports.Sink{&sink} })
}

func TestSinkFromAnotherLogStartsBeforeTheTermsFirstEvent(t *testing.T) {
	var sink recorder
	withFleet(t, func(t *testing.T, f *fleet) {
		f.stop()
		leadership, err := f.db.Lead(t.Context())
		f.must(err)
		f.must(leadership.Remember(t.Context(), ports.Memo{Progress: map[string]domain.Cursor{sink.Name(): {Log: "other", Seq: 7}}}))
		leadership.Resign()
		f.announce("edge/1")
		sink.failing.Store(true)
		f.restart()
		sink.failing.Store(false)
		f.restart()
		sink.expectWholeLog(f)
		f.expectLogged(0, "level=ERROR")
	}, func(c *application.CoordinatorConfig) { c.Sinks = []ports.Sink{&sink} })
}

func TestStatusSaysWhenNobodyCanLead(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		follower := f.start()
		follower.store.refuseLeaders.Store(true)
		f.stop()
		f.node = follower
		f.wait(5 * time.Second)
		if got := f.status(); got.Health != domain.Degraded || got.WriteError == "" {
			t.Errorf("health %s, write error %q; want DEGRADED and the cause", got.Health, got.WriteError)
		}
		follower.store.refuseLeaders.Store(false)
		f.wait(2 * time.Second)
		if got := f.status(); got.Health != domain.Healthy {
			t.Errorf("health %s, write error %q; want HEALTHY", got.Health, got.WriteError)
		}
	})
}

func TestStatusIsFollowed(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		var seen []string
		stop := f.background(func(ctx context.Context) {
			for s := range f.FollowStatus(ctx) {
				seen = append(seen, fmt.Sprint(s.Health, s.Census.Alive))
			}
		})
		f.wait(time.Second)
		f.announce("edge/1")
		f.wait(time.Second)
		f.registry.Fail(errRefused)
		f.wait(2 * time.Second)
		stop()
		if got, want := slices.Compact(seen), []string{"HEALTHY0", "HEALTHY1", "UNAVAILABLE1"}; !slices.Equal(got, want) {
			t.Errorf("statuses = %v, want %v", got, want)
		}
	})
}
