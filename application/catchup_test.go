package application_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// reliableRegistry claims that its watch loses nothing, unless that is stuck.
type reliableRegistry struct {
	ports.Registry
	stuck *atomic.Bool
}

func (r reliableRegistry) CatchUp(ctx context.Context) error {
	if r.stuck.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func withReliableWatch(stuck *atomic.Bool) func(*application.CoordinatorConfig) {
	return func(c *application.CoordinatorConfig) {
		c.Registries = []ports.Registry{reliableRegistry{c.Registries[0], stuck}}
	}
}

func TestEveryTenthPollOfAReliableWatchLists(t *testing.T) {
	withFleet(t, func(t *testing.T, f *fleet) {
		f.keepAnnounced("hinted/1")
		f.registry.Put(memory.Entry{Record: recordOf("unhinted/1"), TTL: time.Hour})
		before := f.link.listings.Load()
		f.wait(9 * poll)
		f.expect("unhinted")
		if s := f.status(); s.Health != domain.Healthy || s.Backends[0].Records != 1 || time.Since(s.LastSyncAt) > poll {
			t.Errorf("status = %+v, want it healthy and current, with one record", s)
		}
		f.wait(poll)
		f.expect("unhinted", discovered)
		f.wait(20 * poll)
		if got := f.link.listings.Load() - before; got != 3 {
			t.Errorf("30 polls made %d listings, want 3", got)
		}
	}, withReliableWatch(new(atomic.Bool)))
}

func TestAnyDoubtOfAReliableWatchBringsAListing(t *testing.T) {
	var stuck atomic.Bool
	for name, doubt := range map[string]func(*fleet){
		"a refresh": func(f *fleet) {
			_, err := f.Refresh(f.t.Context(), false)
			f.must(err)
		},
		"a stuck watch": func(f *fleet) { stuck.Store(true); f.wait(poll + time.Second) },
		"a watch that ended": func(f *fleet) {
			f.registry.Fail(errors.New("connection reset"))
			f.wait(time.Millisecond)
			f.registry.Fail(nil)
			f.wait(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			stuck.Store(false)
			withFleet(t, func(_ *testing.T, f *fleet) {
				f.wait(2 * poll)
				f.registry.Put(memory.Entry{Record: recordOf("unhinted/1"), TTL: time.Hour})
				doubt(f)
				f.expect("unhinted", discovered)
			}, withReliableWatch(&stuck))
		})
	}
}

func TestEveryPollListsDuringAHold(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.registry.Flush()
		f.wait(2 * poll)
		f.registry.Put(memory.Entry{Record: recordOf("unhinted/1"), TTL: time.Hour})
		f.wait(poll)
		f.expect("unhinted", discovered)
	}, withReliableWatch(new(atomic.Bool)))
}

func TestARefusedRecordIsOfferedAgainWithoutAListing(t *testing.T) {
	withFleet(t, func(_ *testing.T, f *fleet) {
		f.store.refusals.Store("picky", func(domain.Outcome) error { return &domain.FieldError{Field: "protocol", Problem: "is unknown"} })
		f.announce("picky/1")
		f.wait(poll)
		f.expect("picky")
		f.store.refusals.Clear()
		f.wait(poll)
		f.expect("picky", discovered)
	}, withReliableWatch(new(atomic.Bool)))
}
