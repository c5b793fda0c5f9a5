package discovery

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxCatchUps makes every tenth poll a listing, whatever the watch says.
	maxCatchUps = 9
	// catchUpTimeout is how long a listing waits for a watch that does not answer.
	catchUpTimeout = time.Second
)

type catchUpEnded struct {
	startedAt time.Time
	err       error
}

// startCatchUp makes the poll that is due a check of the watch, if that is enough.
func (t *Tracker) startCatchUp(ctx context.Context) bool {
	watcher, reliable := t.backend.registry.(ports.ReliableWatcher)
	if !reliable || t.needsListing() {
		return false
	}
	t.lister.catchingUp = true
	t.observers.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
		defer cancel()
		startedAt := time.Now()
		t.send(catchUpEnded{startedAt, watcher.CatchUp(ctx)})
	})
	return true
}

// needsListing reports whether a listing is asked for, or anything is in doubt.
func (t *Tracker) needsListing() bool {
	l, trust := &t.lister, t.backend.currentTrust()
	switch {
	case l.wanted, len(l.requests) > 0, l.catchUps >= maxCatchUps:
	case t.hints == "", l.succeededAt.IsZero(), l.failure != nil, trust.State(time.Now()) != liveness.Trusted:
	case t.inState[liveness.Held] > 0, t.present() >= t.MaxRecords:
	default:
		return false
	}
	return true
}

// present counts the records that are known to be in the registry.
func (t *Tracker) present() int { return len(t.entries) - t.inState[liveness.Ended] }

func (t *Tracker) onCatchUpEnded(end catchUpEnded) {
	l := &t.lister
	l.catchingUp = false
	if end.err != nil {
		t.backend.log.Debug("cannot check the watch, so this poll is a listing", "error", end.err)
		l.wanted = true
	}
	if t.needsListing() {
		return // which is still due
	}
	for id := range t.rejected {
		if e := t.entry(id); e.refused { // offered again at each poll
			t.apply(e, e.Touched())
		}
	}
	t.backend.countCatchUp(time.Since(end.startedAt))
	t.noteListing(t.present(), nil)
	l.catchUps, l.listedAt, l.dueAt = l.catchUps+1, end.startedAt, time.Now().Add(t.PollInterval)
}
