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

// reader is the state of the reads that hints and deadlines ask for. One round of
// them runs at a time, beside any of a listing.
type reader struct {
	// pending and goodbyes gather the next round, which does not start before retryAt.
	pending  map[string]struct{}
	goodbyes []domain.Goodbye
	retryAt  time.Time
	retry    pace.Backoff
	running  bool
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
	// forced ends any hold.
	forced bool
	finish func(error)
}

type (
	recordsRead struct {
		ports.Reading
		round   *round
		ids     []string
		askedAt time.Time
	}
	readingEnded struct {
		round *round
		err   error
	}
	registryProbed struct {
		round *round
		trust liveness.Trust
	}
)

// startReading starts a round if one is due, and returns when to be called again.
func (t *Tracker) startReading(ctx context.Context) time.Duration {
	r, now := &t.reader, time.Now()
	switch {
	case r.running:
		return idle
	case now.Before(r.retryAt):
		return r.retryAt.Sub(now)
	}
	for e := t.schedule.takeDue(now); e != nil; e = t.schedule.takeDue(now) {
		r.pending[e.id] = struct{}{}
	}
	if len(r.pending)+len(r.goodbyes) == 0 {
		if len(t.schedule) == 0 {
			return idle
		}
		return max(t.schedule[0].Deadline().Sub(now), deadlineTick)
	}
	ids, goodbyes := slices.Collect(maps.Keys(r.pending)), r.goodbyes
	r.pending, r.goodbyes, r.running = map[string]struct{}{}, nil, true
	t.startRound(ctx, &round{ids: ids, finish: func(err error) { t.finishReading(ids, goodbyes, err) }})
	return idle
}

// finishReading logs no failure: the probes and listings report why a registry fails.
func (t *Tracker) finishReading(ids []string, goodbyes []domain.Goodbye, err error) {
	r := &t.reader
	r.running = false
	t.queueGoodbyes(goodbyes)
	if err == nil {
		r.retry.Reset()
		return
	}
	r.retryAt = time.Now().Add(r.retry.Next())
	t.touched(ids)
}

func (t *Tracker) startRound(ctx context.Context, r *round) {
	r.suspects = map[*entry]uint64{}
	t.observers.Go(func() {
		for ids := range slices.Chunk(r.ids, maxRead) {
			askedAt := time.Now()
			reading, err := t.backend.registry.Read(ctx, ids)
			if err != nil {
				t.send(readingEnded{r, fmt.Errorf("read records: %w", err)})
				return
			}
			t.send(recordsRead{reading, r, ids, askedAt})
		}
		t.send(readingEnded{round: r})
	})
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
			read.round.suspects[e] = uint64(read.Order)
		}
	}
}

func (t *Tracker) onReadingEnded(ctx context.Context, end readingEnded) {
	if r := end.round; end.err != nil || len(r.suspects) == 0 && !r.forced {
		r.finish(end.err)
	} else {
		t.observers.Go(func() { t.send(registryProbed{r, t.backend.probe(ctx)}) })
	}
}

func (t *Tracker) onProbed(probe registryProbed) {
	if probe.round.forced && probe.trust.Failure == nil {
		t.backend.update((*liveness.Trust).EndHold)
		probe.trust.EndHold()
	}
	for e, order := range probe.round.suspects {
		t.apply(e, e.Probed(order, probe.trust, time.Now()))
	}
	probe.round.finish(probe.trust.Failure)
}
