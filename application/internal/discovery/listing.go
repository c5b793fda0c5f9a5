package discovery

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/ports"
)

// watchHeadStart lets the first listing follow the watch's start, which would
// otherwise call for a second one.
const watchHeadStart = 250 * time.Millisecond

type syncRequest struct {
	force bool
	done  chan<- error
}

// Sync returns once a listing begun after the call has been queued for commit.
// force also ends any hold.
func (t *Tracker) Sync(ctx context.Context, force bool) error {
	done := make(chan error, 1)
	select {
	case t.syncs <- syncRequest{force, done}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := <-done; err != nil {
		return fmt.Errorf("list %s: %w", t.backend.registry.Address(), err)
	}
	return nil
}

func (t *Tracker) pollLoop(ctx context.Context) {
	retry := pace.Backoff{Min: min(250*time.Millisecond, t.PollInterval), Max: t.PollInterval}
	next := time.NewTimer(min(watchHeadStart, t.PollInterval))
	defer next.Stop()
	for {
		var request syncRequest
		select {
		case <-ctx.Done():
			return
		case <-next.C:
		case <-t.relist:
		case request = <-t.syncs:
		}
		startedAt := time.Now()
		err := t.list(ctx, request.force)
		if ctx.Err() == nil {
			t.backend.countListing(time.Since(startedAt), err)
			t.noteListing(err)
		}
		if request.done != nil {
			request.done <- err
		}
		if err != nil {
			next.Reset(retry.Next())
			continue
		}
		retry.Reset()
		next.Reset(t.PollInterval)
	}
}

// list reconciles the whole group. Nothing is queued unless the listing is complete.
func (t *Tracker) list(ctx context.Context, force bool) error {
	t.mu.Lock()
	t.listing++
	listing := t.listing
	t.mu.Unlock()
	defer t.clearGraves(listing)

	var findings []finding
	count := 0
	order, err := t.backend.registry.List(ctx, func(page ports.Reading) error {
		if count += len(page.Sightings); count > t.MaxRecords {
			return fmt.Errorf("the group has more than %d records: remove some, or raise --max-records", t.MaxRecords)
		}
		findings = append(findings, t.sift(page)...)
		return nil
	})
	if err != nil {
		return err
	}
	t.accept(findings)
	// A scan can miss a key that moves between shards, so absence is confirmed by name.
	return t.settle(ctx, t.unlisted(listing, order, force), force)
}

// unlisted returns the records that a complete listing did not show, except
// those whose hold is running: they are read when it ends.
func (t *Tracker) unlisted(listing uint32, order ports.Order, force bool) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.floor = max(t.floor, order)
	var ids []string
	for id, e := range t.entries {
		if e.holds == 0 && e.listing != listing || e.holds > 0 && force {
			ids = append(ids, id)
		}
	}
	for id := range t.verdicts {
		if t.entries[id] == nil {
			t.pardonLocked(id)
		}
	}
	return ids
}

// clearGraves drops the graves dug before a listing that has now ended began.
func (t *Tracker) clearGraves(listing uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.graves, func(_ string, g grave) bool { return g.listing < listing })
}
