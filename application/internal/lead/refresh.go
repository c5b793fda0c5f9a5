package lead

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// serveRefreshes answers all the requests that are waiting with one listing.
// forced is the latest forced request that is not to be obeyed: one left from
// before this term could end a hold that its sender never saw.
func (t *term) serveRefreshes(ctx context.Context, last domain.RefreshOutcome, forced int64) {
	for ctx.Err() == nil {
		board, next := t.View.Board()
		if board.RefreshTicket <= last.Ticket {
			select {
			case <-next:
			case <-ctx.Done():
			}
			continue
		}
		force, end := board.ForceTicket > forced, func() {}
		if force {
			last.ForcedBy, last.ForcedAt = board.ForcedBy, time.Now().Add(t.clockAhead).UTC()
			t.Log.Info("forcing a refresh, which ends any hold", "actor", board.ForcedBy)
			end = t.queue.Attribute(board.ForcedBy, t.reporter.shown())
		}
		outcome := t.refresh(ctx, force)
		end()
		if ctx.Err() != nil {
			return // the next leader serves them
		}
		last.Ticket, last.Tally, last.Error, forced = board.RefreshTicket, outcome.Tally, outcome.Error, max(forced, board.ForceTicket)
		t.reporter.answer(last)
	}
}

func (t *term) refresh(ctx context.Context, force bool) domain.RefreshOutcome {
	before := t.queue.Tally()
	errs := make([]error, len(t.trackers)+1)
	var listings sync.WaitGroup
	for i, tracker := range t.trackers {
		listings.Go(func() { errs[i] = tracker.Sync(force) })
	}
	errs[len(t.trackers)] = t.repair(ctx)
	listings.Wait()
	err := errors.Join(append(errs, t.queue.Flush(ctx))...)

	after := t.queue.Tally()
	outcome := domain.RefreshOutcome{Tally: domain.Tally{
		Added: after.Added - before.Added, Updated: after.Updated - before.Updated,
		Recovered: after.Recovered - before.Recovered, Lost: after.Lost - before.Lost,
	}}
	if err != nil {
		outcome.Error = domain.Storable(strings.ReplaceAll(err.Error(), "\n", "; "), maxErrorText)
	}
	return outcome
}
