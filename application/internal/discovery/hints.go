package discovery

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type (
	// peerGoodbyes were heard in another backend, whose tracker queues them.
	peerGoodbyes []domain.Goodbye
	watchEnded   struct{ err error }
)

// watch sends hints until ctx ends.
func (t *Tracker) watch(ctx context.Context) {
	const healthySpell = 10 * time.Second
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
	for {
		disturbed, startedAt := t.backend.disturbed.Next(), time.Now()
		err := t.backend.registry.Watch(ctx, func(hint ports.Hint) {
			t.send(hint)
			for _, peer := range t.peers {
				if len(hint.Goodbyes) > 0 {
					peer.send(peerGoodbyes(hint.Goodbyes))
				}
			}
		})
		if ctx.Err() != nil {
			return
		}
		t.send(watchEnded{err})
		if time.Since(startedAt) > healthySpell {
			retry.Reset()
		}
		if !pace.Wait(ctx, retry.Next(), disturbed) {
			return
		}
	}
}

func (t *Tracker) onWatchEnded(end watchEnded) {
	if t.hints != "" {
		t.backend.log.Warn("hints have stopped; until they return, changes show at each listing", "error", end.err)
		t.hints = ""
		t.Changed()
	}
}

func (t *Tracker) onHint(hint ports.Hint) {
	if hint.Mode != "" && hint.Mode != t.hints {
		t.backend.log.Info("following changes between listings", "hints", hint.Mode)
		t.hints = hint.Mode
		t.Changed()
	}
	t.lister.wanted = t.lister.wanted || hint.Mode != ""
	// A record that claims a keepalive counts only together with a look at that.
	written := ports.Reading{Order: hint.Written.Order}
	for _, raw := range hint.Written.Sightings {
		if raw.Keepalive > 0 {
			t.touched([]string{raw.InstanceID})
		} else {
			written.Sightings = append(written.Sightings, raw)
		}
	}
	t.decoded(t.found(written, nil, time.Now()))
	for _, beat := range hint.Beats {
		e := t.entry(beat.InstanceID)
		t.apply(e, e.Beaten(beat.HeartbeatAt))
	}
	t.touched(hint.Touched)
	t.onGoodbyes(hint.Goodbyes)

	// A read that an earlier hint asked for may find the replacement that keeps the
	// worker ALIVE, so a goodbye is not committed before it.
	if r := &t.reader; r.running || len(r.pending) > 0 {
		r.goodbyes = append(r.goodbyes, hint.Goodbyes...)
	} else {
		t.queueGoodbyes(hint.Goodbyes)
	}
}

func (t *Tracker) touched(ids []string) {
	for _, id := range ids {
		e := t.entry(id)
		t.apply(e, e.Touched())
	}
}

func (t *Tracker) onGoodbyes(goodbyes []domain.Goodbye) {
	for _, goodbye := range goodbyes {
		e := t.entry(goodbye.InstanceID)
		t.apply(e, e.Goodbye(goodbye.Authority))
	}
}

func (t *Tracker) queueGoodbyes(goodbyes []domain.Goodbye) {
	t.Queue.Together(func() {
		for _, goodbye := range goodbyes {
			t.Queue.Goodbye(goodbye)
		}
	})
}
