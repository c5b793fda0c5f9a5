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
	deadlineTick = 50 * time.Millisecond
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
	// tickedAt is when deadlines last joined a round.
	tickedAt time.Time
}

func newReader() reader {
	return reader{pending: map[string]struct{}{}, retry: pace.Backoff{Min: 100 * time.Millisecond, Max: time.Second}}
}

// round reads some records and, if any is a suspect, then probes the registry, so
// that whatever lost the record shows in the probe.
type round struct {
	ids []string
	// checks need a read only if their keepalives are missing.
	checks []string
	// claimed are those of ids and checks whose records claim a keepalive.
	claimed map[string]bool
	// suspects has the order of the reading that made each one.
	suspects map[*entry]uint64
	// forced ends any hold.
	forced bool
	finish func(error)
}

type (
	recordsRead struct {
		ports.Reading
		keepalives keepalives
		round      *round
		ids        []string
		askedAt    time.Time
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
	checks := t.takeDeadlines(now)
	if len(r.pending)+len(r.goodbyes)+len(checks) == 0 {
		if len(t.schedule) == 0 {
			return idle
		}
		return max(t.schedule[0].Deadline().Sub(now), r.tickedAt.Add(deadlineTick).Sub(now))
	}
	ids, goodbyes := slices.Collect(maps.Keys(r.pending)), r.goodbyes
	r.pending, r.goodbyes, r.running = map[string]struct{}{}, nil, true
	t.startRound(ctx, &round{ids: ids, checks: checks, finish: func(err error) { t.finishReading(slices.Concat(ids, checks), goodbyes, err) }})
	return idle
}

// takeDeadlines adds the records that are due to the next round, and returns the
// instances of which only the keepalive is.
func (t *Tracker) takeDeadlines(now time.Time) (checks []string) {
	r := &t.reader
	if now.Sub(r.tickedAt) < deadlineTick {
		return nil
	}
	for e := t.schedule.takeDue(now); e != nil; e = t.schedule.takeDue(now) {
		if r.tickedAt = now; e.OnlyKeepaliveDue(now) {
			checks = append(checks, e.id)
		} else {
			r.pending[e.id] = struct{}{}
		}
	}
	return checks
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
	r.suspects, r.claimed = map[*entry]uint64{}, map[string]bool{}
	for _, id := range slices.Concat(r.ids, r.checks) {
		if e := t.entries[id]; e != nil && e.Claim() > 0 {
			r.claimed[id] = true
		}
	}
	t.observers.Go(func() {
		var err error
		for ids := range slices.Chunk(slices.Concat(r.ids, t.checkKeepalives(ctx, r.checks)), maxRead) {
			if err = t.read(ctx, r, ids); err != nil {
				break
			}
		}
		t.send(readingEnded{r, err})
	})
}

func (t *Tracker) read(ctx context.Context, r *round, ids []string) (err error) {
	read := recordsRead{round: r, ids: ids, askedAt: time.Now()}
	if read.Reading, err = t.backend.registry.Read(ctx, ids); err != nil {
		return fmt.Errorf("read records: %w", err)
	}
	var claimedAndAbsent []string
	for _, id := range read.absent() {
		if r.claimed[id] {
			claimedAndAbsent = append(claimedAndAbsent, id)
		}
	}
	if read.keepalives, err = t.backend.keepalives(ctx, read.Sightings, claimedAndAbsent); err == nil {
		t.send(read)
	}
	return err
}

func (r recordsRead) absent() []string {
	found := make(map[string]bool, len(r.Sightings))
	for _, raw := range r.Sightings {
		found[raw.InstanceID] = true
	}
	return slices.DeleteFunc(slices.Clone(r.ids), func(id string) bool { return found[id] })
}

func (t *Tracker) onRecordsRead(read recordsRead) {
	t.decoded(t.found(read.Reading, read.keepalives, read.askedAt))
	for _, id := range read.absent() {
		e := t.entry(id)
		_, keptAlive := read.keepalives[id]
		t.apply(e, e.Absent(uint64(read.Order), read.keepalives != nil && !keptAlive, time.Now()))
	}
	for _, id := range read.ids {
		if e := t.entry(id); e.AwaitsProbe() {
			read.round.suspects[e] = uint64(read.Order)
		}
	}
}

func (t *Tracker) onReadingEnded(ctx context.Context, end readingEnded) {
	r := end.round
	if end.err != nil || len(r.suspects) == 0 && !r.forced {
		r.finish(end.err)
		return
	}
	sample := t.sample(r.suspects)
	t.observers.Go(func() {
		if err := t.backend.takeSample(ctx, sample); err != nil {
			t.send(readingEnded{r, err})
		} else {
			t.send(registryProbed{r, t.backend.probe(ctx)})
		}
	})
}

func (t *Tracker) onProbed(probe registryProbed) {
	if probe.round.forced && probe.trust.Failure == nil {
		t.backend.update((*liveness.Trust).EndHold)
		probe.trust.EndHold()
		t.saveTrust() // before the refresh is answered
	}
	for e, order := range probe.round.suspects {
		effects := e.Probed(order, probe.trust, time.Now())
		if t.apply(e, effects); effects.Lapsed && probe.trust.State(time.Now()) == liveness.Trusted {
			t.shareLapse(e.id)
		}
	}
	probe.round.finish(probe.trust.Failure)
}
