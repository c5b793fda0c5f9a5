package discovery

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func (t *Tracker) watchLoop(ctx context.Context) {
	const healthySpell = 10 * time.Second
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
	for {
		disturbed, startedAt := t.backend.disturbed.Next(), time.Now()
		err := t.backend.registry.Watch(ctx, t.takeHint)
		if ctx.Err() != nil {
			return
		}
		if t.setHints("") {
			t.backend.log.Warn("hints have stopped; until they return, changes show at each listing", "error", err)
		}
		if time.Since(startedAt) > healthySpell {
			retry.Reset()
		}
		if !pace.Wait(ctx, retry.Next(), disturbed) {
			return
		}
	}
}

func (t *Tracker) takeHint(hint ports.Hint) {
	if hint.Mode != "" {
		if t.setHints(hint.Mode) {
			t.backend.log.Info("following changes between listings", "hints", hint.Mode)
		}
		t.relist.Raise()
	}
	t.accept(t.sift(hint.Written))
	if touched := append(t.takeBeats(hint.Beats), hint.Touched...); len(touched) > 0 {
		t.touch(touched)
	}
	if len(hint.Goodbyes) > 0 && !t.postpone(hint.Goodbyes) {
		t.Goodbye(hint.Goodbyes)
	}
}

// postpone has goodbyes wait for the reads that earlier hints asked for: one of
// those may find the replacement that keeps the worker ALIVE.
func (t *Tracker) postpone(goodbyes []domain.Goodbye) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.touched) == 0 && !t.rereading {
		return false
	}
	t.forgetLocked(goodbyes)
	t.postponed = append(t.postponed, goodbyes...)
	t.reread.Raise()
	return true
}

// takeBeats notes plain heartbeats, and returns the records that need a read.
func (t *Tracker) takeBeats(beats []ports.Beat) (unsettled []string) {
	if len(beats) == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, b := range beats {
		e := t.entries[b.InstanceID]
		// A beat has no order and no TTL, so it can vouch for nothing by itself.
		if e == nil || !e.sighted || e.missing || e.aged {
			unsettled = append(unsettled, b.InstanceID)
		} else if beat := beatOf(b.HeartbeatAt); beat != e.beat && e.authority != "" {
			e.beat = beat
			t.Heartbeats.Add(t.ref(e), now)
		}
	}
	return unsettled
}
