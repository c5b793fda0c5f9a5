package discovery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// saveRevisionEvery keeps the saved revision recent, since a restored registry
// shows only as a revision below it.
const saveRevisionEvery = time.Minute

// Config is what the trackers of one leadership share.
type Config struct {
	PollInterval time.Duration
	StaleAfter   time.Duration
	MaxRecords   int
	Queue        *commit.Queue
	Heartbeats   *commit.Heartbeats
	// ClockAhead is how far the database's clock is ahead of ours.
	ClockAhead time.Duration
	// ForcedAt is when an earlier leader last forced a refresh, on the database's clock.
	ForcedAt time.Time
	// Changed is called when a tracker's part of the report may have changed.
	Changed func()
	// Listener is nil unless the leader probes.
	Listener Listener
	Bare     *BareRecords
}

// Listener hears what bears on the leader's probes. Its methods must not block.
type Listener interface {
	// Heard is a new record or a heartbeat, which was not written before the given time.
	Heard(instance domain.InstanceRef, claimsKeepalive bool, notBefore time.Time)
	// Lapsed names a worker that has lost an instance for want of its keepalive.
	Lapsed(authority string)
}

// Tracker keeps the database's instances true to one backend.
//
// Run's goroutine owns its state and waits for nothing but observations. Each
// request to the registry runs in a goroutine of its own, which sends what it saw.
type Tracker struct {
	Config
	backend *Backend
	// peers are the leadership's other trackers, which a goodbye concerns too.
	peers        []*Tracker
	observations chan any
	handled      chan bool
	stopped      chan struct{}
	observers    sync.WaitGroup
	// everRefused is set once the database has refused a record.
	everRefused atomic.Bool

	entries  map[string]*entry
	inState  map[liveness.State]int
	schedule schedule
	rejected map[string]rejection
	stale    map[string]domain.RejectedRecord
	lister   lister
	reader   reader
	// hints is the watch's mode; empty while there is no watch.
	hints      string
	savedTrust domain.BackendMemory
}

// entry is one record: its state machine, and what the tracker needs to drive it.
type entry struct {
	liveness.Instance
	id string
	// listing is the number of the listing during which the record was last seen
	// or, for a tombstone, ended.
	listing uint32
	// host stands for the hostname in its spec.
	host uint32
	// place is its position in the schedule, from 1.
	place int32
	// countedAs is its key in inState.
	countedAs liveness.State
	// refused means that the database refused the record, which is offered again
	// at each poll.
	refused bool
}

// NewTrackers starts each backend from what the last leader left.
func NewTrackers(backends []*Backend, saved ports.LeaderState, config Config) []*Tracker {
	var trackers []*Tracker
	for _, backend := range backends {
		t := &Tracker{
			Config: config, backend: backend,
			observations: make(chan any), handled: make(chan bool), stopped: make(chan struct{}),
			entries: map[string]*entry{}, inState: map[liveness.State]int{}, rejected: map[string]rejection{},
			stale: map[string]domain.RejectedRecord{}, lister: newLister(config.PollInterval), reader: newReader(),
		}
		t.restore(saved)
		for _, peer := range trackers {
			t.peers, peer.peers = append(t.peers, peer), append(peer.peers, t)
		}
		trackers = append(trackers, t)
	}
	return trackers
}

func (t *Tracker) restore(saved ports.LeaderState) {
	for _, ref := range saved.Instances {
		switch {
		case ref.Backend != t.backend.name:
		case t.entries[ref.InstanceID] != nil: // a change of authority that was half saved
			t.Queue.Ended(ref.Authority, domain.Ending{Backend: ref.Backend, InstanceID: ref.InstanceID, Reason: domain.Missing})
		default:
			t.apply(&entry{id: ref.InstanceID, Instance: liveness.Stored(ref.Authority)}, liveness.Effects{})
		}
	}
	hasInstances := len(t.entries) > 0
	for _, mark := range saved.Stale {
		if mark.Backend == t.backend.name {
			e := t.entry(mark.InstanceID)
			e.RestoreStale(mark.Beat)
			t.apply(e, liveness.Effects{})
		}
	}
	var memory domain.BackendMemory
	for _, m := range saved.Backends {
		if m.Backend == t.backend.name {
			memory = m
		}
	}
	t.backend.update(func(trust *liveness.Trust) {
		trust.EndHoldsBefore(t.ForcedAt.Add(-t.ClockAhead))
		trust.Restore(memory, hasInstances, t.ClockAhead, time.Now())
	})
}

// Run tracks the backend until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	defer t.observers.Wait()
	defer close(t.stopped)
	t.observers.Go(func() { t.watch(ctx) })
	changed, disturbed := t.backend.changed.Next(), t.backend.disturbed.Next()
	t.saveTrust()
	wake, revisionDue := time.NewTimer(0), time.Tick(saveRevisionEvery)
	for {
		wake.Reset(min(t.startListing(ctx), t.startReading(ctx)))
		select {
		case <-ctx.Done():
			return
		case observation := <-t.observations:
			if ctx.Err() == nil { // or it may only be that a request was cancelled
				t.observe(ctx, observation)
			}
			t.handled <- ctx.Err() == nil
		case <-wake.C:
		case <-disturbed:
			disturbed, t.lister.wanted = t.backend.disturbed.Next(), true
		case <-changed:
			changed = t.backend.changed.Next()
			t.saveTrust()
			t.Changed()
		case <-revisionDue:
			t.saveTrust()
		}
	}
}

// idle is how long to wait when only an observation can bring work.
const idle = time.Hour

func (t *Tracker) observe(ctx context.Context, observation any) {
	// What one observation queues shares a commit, so that a worker whose instance
	// was replaced is never saved without either.
	together := t.Queue.Together
	switch o := observation.(type) {
	case ports.Hint:
		together(func() { t.onHint(o) })
	case peerGoodbyes:
		t.onGoodbyes(o)
	case peerLapse:
		t.onPeerLapse(o)
	case keepalivesChecked:
		t.onKeepalivesChecked(o)
	case watchEnded:
		t.onWatchEnded(o)
	case syncRequest:
		t.lister.requests = append(t.lister.requests, o)
	case catchUpEnded:
		t.onCatchUpEnded(o)
	case pageListed:
		t.onPage(o)
	case listingEnded:
		together(func() { t.onListingEnded(ctx, o) })
	case recordsRead:
		together(func() { t.onRecordsRead(o) })
	case readingEnded:
		t.onReadingEnded(ctx, o)
	case registryProbed:
		together(func() { t.onProbed(o) })
	case saveEnded:
		t.onSaveEnded(o)
	case query:
		o()
	}
}

// send returns once Run has handled the observation, so that an adapter may reuse
// its slices. It reports false if Run is ending.
func (t *Tracker) send(observation any) bool {
	select {
	case t.observations <- observation:
		return <-t.handled
	case <-t.stopped:
		return false
	}
}

func (t *Tracker) saveTrust() {
	trust := t.backend.currentTrust()
	if saved := trust.Saved(t.backend.name, t.ClockAhead); saved != t.savedTrust {
		t.Queue.SaveBackend(saved)
		t.savedTrust = saved
	}
}

// entry returns a new entry for an id that has none. apply adds it, once it has a state.
func (t *Tracker) entry(id string) *entry {
	if e := t.entries[id]; e != nil {
		return e
	}
	return &entry{id: id, Instance: liveness.Unlisted(t.lister.order)}
}

// applySignOfLife is apply for an observation of something that was not written before the given time.
func (t *Tracker) applySignOfLife(e *entry, effects liveness.Effects, notBefore time.Time) {
	if t.apply(e, effects); t.Listener != nil && (effects.Heartbeat || effects.Seen) {
		t.Listener.Heard(domain.InstanceRef{Authority: e.Authority(), Backend: t.backend.name, InstanceID: e.id}, e.Claim() > 0, notBefore)
	}
}

// apply carries out an observation's effects, except Seen and Decode, which need
// the record itself.
func (t *Tracker) apply(e *entry, effects liveness.Effects) {
	ref := domain.InstanceRef{Authority: e.Authority(), Backend: t.backend.name, InstanceID: e.id}
	if effects.Heartbeat {
		t.Heartbeats.Add(ref, time.Now())
	}
	if effects.MarkStale || effects.ClearStale {
		t.Queue.SaveStaleMark(domain.StaleVerdict{Backend: ref.Backend, InstanceID: e.id, Beat: e.Beat()}, effects.MarkStale)
	}
	if effects.MarkStale {
		t.backend.log.Info("record is stale, and counts again once its heartbeat changes", "key", t.backend.registry.Key(e.id))
		t.noteStale(e.id, effects.Ended)
	}
	if ref.Authority = effects.Ended; ref.Authority != "" {
		t.Queue.Ended(ref.Authority, domain.Ending{Backend: ref.Backend, InstanceID: e.id, Reason: effects.Reason, Lapsed: effects.Lapsed})
	}
	if t.Listener != nil && effects.Lapsed {
		t.Listener.Lapsed(effects.Ended)
	}
	if effects.Read && len(t.reader.pending) < t.MaxRecords {
		t.reader.pending[e.id] = struct{}{}
	}
	t.schedule.update(e)

	before, after := e.countedAs, e.State()
	if after == before {
		return
	}
	t.entries[e.id], e.countedAs = e, after
	t.inState[before]--
	t.inState[after]++
	if before == liveness.Stale {
		delete(t.stale, e.id)
	}
	if before == liveness.Held || after == liveness.Held || before == liveness.Stale {
		t.Changed()
	}
	if after == liveness.Ended {
		e.listing, e.refused = t.lister.number, false
		t.clearRejection(e.id)
	}
}
