package discovery

import (
	"context"
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// watchHeadStart lets the first listing follow the watch's start, which would
// otherwise call for a second one.
const watchHeadStart = 250 * time.Millisecond

// lister is the state of a tracker's listings, of which one runs at a time.
type lister struct {
	// The next listing starts at dueAt, or at once if it is wanted or requested.
	dueAt    time.Time
	wanted   bool
	requests []syncRequest
	retry    pace.Backoff

	// catchUps counts the polls since the latest listing, and catchingUp is set during one.
	catchUps   int
	catchingUp bool

	// number counts the listings begun, and order is that of the latest complete one.
	// listedAt is the start of the latest complete poll.
	listedAt time.Time
	number   uint32
	order    uint64
	running  *listing

	// How listings have fared, for the report.
	records      int
	succeededAt  time.Time
	failure      error
	failingSince time.Time
}

func newLister(interval time.Duration) lister {
	return lister{
		dueAt: time.Now().Add(min(watchHeadStart, interval)),
		retry: pace.Backoff{Min: min(250*time.Millisecond, interval), Max: interval},
	}
}

// listing runs until the records that it did not show have been read by name.
type listing struct {
	startedAt time.Time
	requests  []syncRequest
	forced    bool
	// changed waits for the last page, since a partial listing must change nothing.
	changed []decodedRecord
}

type (
	syncRequest struct {
		force bool
		done  chan<- error
	}
	pageListed struct {
		ports.Reading
		keepalives keepalives
	}
	listingEnded struct {
		order ports.Order
		err   error
	}
)

// Sync returns once a listing begun after the call has been queued for commit.
// force also ends any hold.
func (t *Tracker) Sync(force bool) error {
	done := make(chan error, 1)
	t.send(syncRequest{force, done})
	select {
	case <-t.stopped:
		return ports.ErrNotLeader
	case err := <-done:
		if err != nil {
			return fmt.Errorf("list %s: %w", t.backend.registry.Address(), err)
		}
		return nil
	}
}

// startListing starts one if it is due, and returns when to be called again.
func (t *Tracker) startListing(ctx context.Context) time.Duration {
	l := &t.lister
	if l.running != nil || l.catchingUp {
		return idle
	}
	if wait := time.Until(l.dueAt); wait > 0 && !l.wanted && len(l.requests) == 0 {
		return wait
	}
	if t.startCatchUp(ctx) {
		return idle
	}
	l.running = &listing{startedAt: time.Now(), requests: l.requests}
	for _, request := range l.requests {
		l.running.forced = l.running.forced || request.force
	}
	l.number, l.catchUps, l.wanted, l.requests = l.number+1, 0, false, nil
	t.observers.Go(func() {
		count := 0
		order, err := t.backend.registry.List(ctx, func(page ports.Reading) error {
			if count += len(page.Sightings); count > t.MaxRecords {
				return fmt.Errorf("the group has more than %d records: remove some, or raise --max-records", t.MaxRecords)
			}
			keepalives, err := t.backend.keepalives(ctx, page.Sightings, nil)
			if err == nil {
				t.send(pageListed{page, keepalives})
			}
			return err
		})
		t.send(listingEnded{order, err})
	})
	return idle
}

func (t *Tracker) onPage(page pageListed) {
	running := t.lister.running
	running.changed = append(running.changed, t.found(page.Reading, page.keepalives, running.startedAt)...)
}

func (t *Tracker) onListingEnded(ctx context.Context, end listingEnded) {
	l, running := &t.lister, t.lister.running
	if end.err != nil {
		t.finishListing(end.err)
		return
	}
	t.decoded(running.changed)
	running.changed, l.order, l.listedAt = nil, max(l.order, uint64(end.order)), running.startedAt
	unlisted := &round{forced: running.forced, finish: t.finishListing}
	for id, e := range t.entries {
		if e.Listed(l.order, e.listing == l.number, running.forced).Read {
			unlisted.ids = append(unlisted.ids, id)
		}
	}
	t.startRound(ctx, unlisted)
}

func (t *Tracker) finishListing(err error) {
	l := &t.lister
	records := 0
	for id, e := range t.entries {
		switch shown := e.listing == l.number; {
		case e.State() == liveness.Ended && !shown: // this listing began after it ended
			delete(t.entries, id)
			t.inState[liveness.Ended]--
		case e.State() != liveness.Ended && shown:
			records++
		}
	}
	t.backend.countListing(time.Since(l.running.startedAt), err)
	t.noteListing(records, err)
	for _, request := range l.running.requests {
		request.done <- err
	}
	l.running, l.dueAt = nil, time.Now().Add(t.PollInterval)
	if err != nil {
		l.dueAt = time.Now().Add(l.retry.Next())
	} else {
		l.retry.Reset()
	}
}

func (t *Tracker) noteListing(records int, err error) {
	l := &t.lister
	switch {
	case err == nil:
		if l.succeededAt.IsZero() || l.failure != nil {
			t.backend.log.Info("listed the service group", "records", records)
		}
		l.records, l.succeededAt, l.failingSince = records, time.Now(), time.Time{}
	case l.failure == nil:
		l.failingSince = time.Now()
		if t.backend.currentTrust().Failure == nil { // or the backend has logged it
			t.backend.log.Warn("listing failed; every worker keeps its status", "error", err)
		}
	}
	l.failure = err
	t.Changed()
}
