package discovery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxRead keeps one read well within an adapter's deadline.
	maxRead = 2000
	// deadlineTick gathers deadlines that lie close together into one read.
	deadlineTick = 20 * time.Millisecond
)

// reader is the state of a tracker's reads by name. One round runs at a time.
type reader struct {
	// pending and next gather the next round, which does not start before retryAt.
	pending map[string]struct{}
	next    round
	retryAt time.Time
	retry   pace.Backoff
	running *round
}

func newReader() reader {
	return reader{pending: map[string]struct{}{}, retry: pace.Backoff{Min: 100 * time.Millisecond, Max: time.Second}}
}

// round reads some records and, if any is a suspect, then probes the registry, so
// that whatever lost the record shows in the probe.
type round struct {
	ids []string
	// suspects has the order of the reading that made each one.
	suspects map[*entry]uint64
	// goodbyes and listing wait for the round's end.
	goodbyes []domain.Goodbye
	listing  *listing
}

func (r *round) forced() bool { return r.listing != nil && r.listing.forced }

type (
	recordsRead struct {
		ports.Reading
		ids     []string
		askedAt time.Time
	}
	readingEnded   struct{ err error }
	registryProbed struct{ trust liveness.Trust }
)

// startReading starts a round if one is due, and returns when to be called again.
func (t *Tracker) startReading(ctx context.Context) time.Duration {
	r, now := &t.reader, time.Now()
	switch {
	case r.running != nil:
		return idle
	case now.Before(r.retryAt):
		return r.retryAt.Sub(now)
	}
	for e := t.schedule.takeDue(now); e != nil; e = t.schedule.takeDue(now) {
		r.pending[e.id] = struct{}{}
	}
	if len(r.pending)+len(r.next.goodbyes) == 0 && r.next.listing == nil {
		if len(t.schedule) == 0 {
			return idle
		}
		return max(t.schedule[0].Deadline().Sub(now), deadlineTick)
	}
	ids := slices.Collect(maps.Keys(r.pending))
	r.running = &round{ids: ids, suspects: map[*entry]uint64{}, goodbyes: r.next.goodbyes, listing: r.next.listing}
	r.pending, r.next = map[string]struct{}{}, round{}
	t.observers.Go(func() {
		if err := t.read(ctx, ids); ctx.Err() == nil {
			t.send(readingEnded{err})
		}
	})
	return idle
}

func (t *Tracker) read(ctx context.Context, ids []string) error {
	for chunk := range slices.Chunk(ids, maxRead) {
		askedAt := time.Now()
		reading, err := t.backend.registry.Read(ctx, chunk)
		if err != nil {
			return fmt.Errorf("read records: %w", err)
		}
		t.send(recordsRead{reading, chunk, askedAt})
	}
	return nil
}

func (t *Tracker) onRecordsRead(read recordsRead) {
	t.decoded(t.found(read.Reading, read.askedAt))
	found := make(map[string]bool, len(read.Sightings))
	for _, raw := range read.Sightings {
		found[raw.InstanceID] = true
	}
	for _, id := range read.ids {
		e := t.entry(id)
		if !found[id] {
			t.apply(e, e.Absent(uint64(read.Order), time.Now()))
		}
		if e.AwaitsProbe() {
			t.reader.running.suspects[e] = uint64(read.Order)
		}
	}
}

func (t *Tracker) onReadingEnded(ctx context.Context, end readingEnded) {
	if running := t.reader.running; end.err != nil || len(running.suspects) == 0 && !running.forced() {
		t.finishRound(end.err)
		return
	}
	t.observers.Go(func() {
		if trust := t.backend.probe(ctx); ctx.Err() == nil {
			t.send(registryProbed{trust})
		}
	})
}

func (t *Tracker) onProbed(probe registryProbed) {
	trust := probe.trust
	if t.reader.running.forced() && trust.Failure == nil {
		t.backend.update((*liveness.Trust).EndHold)
		trust.EndHold()
	}
	for e, order := range t.reader.running.suspects {
		t.apply(e, e.Probed(order, trust, time.Now()))
	}
	t.finishRound(trust.Failure)
}

// finishRound logs no failure: the probes and listings report why a registry fails.
func (t *Tracker) finishRound(err error) {
	r, done := &t.reader, t.reader.running
	r.running = nil
	t.queueGoodbyes(done.goodbyes)
	if done.listing != nil {
		t.finishListing(err)
	}
	if err == nil {
		r.retry.Reset()
		return
	}
	r.retryAt = time.Now().Add(r.retry.Next())
	for _, id := range done.ids {
		e := t.entry(id)
		t.apply(e, e.Touched())
	}
}
