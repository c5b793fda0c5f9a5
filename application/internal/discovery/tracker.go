package discovery

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Config is what the trackers of one leadership share.
type Config struct {
	PollInterval time.Duration
	StaleAfter   time.Duration
	MaxRecords   int
	Queue        *commit.Queue
	Heartbeats   *commit.Heartbeats
	// ClockAhead is how far the database's clock is ahead of ours.
	ClockAhead time.Duration
	// Goodbye is called for each goodbye, which concerns every tracker.
	Goodbye func([]domain.Goodbye)
	// Changed is called when a tracker's part of the report may have changed.
	Changed func()
}

// Tracker keeps the database's instances true to one backend.
type Tracker struct {
	Config
	backend *Backend
	// relist and reread wake the listing and the rereading goroutine.
	relist, reread pace.Flag
	syncs          chan syncRequest

	mu       sync.Mutex // guards the rest; the queue may be called with it held
	entries  map[string]*entry
	schedule schedule
	touched  map[string]struct{}
	// rereading is set while touched records are being read; postponed waits for that.
	rereading bool
	postponed []domain.Goodbye
	// graves keep older readings from bringing back a record known to be gone.
	graves map[string]grave
	// floor is the order of the latest complete listing.
	floor ports.Order
	// listing counts the listings begun.
	listing uint32
	// verdicts holds the beat at which each stale record was condemned.
	verdicts map[string]int64
	faults   map[string]fault
	held     int
	health   listingHealth
}

type grave struct {
	order   ports.Order
	listing uint32
}

// afterEveryReading is the order of a goodbye.
const afterEveryReading = ports.Order(math.MaxUint64)

// NewTracker starts from the backend's part of an inheritance.
func NewTracker(backend *Backend, inherited ports.LeaderState, config Config) *Tracker {
	t := &Tracker{
		Config: config, backend: backend,
		relist: pace.NewFlag(), reread: pace.NewFlag(), syncs: make(chan syncRequest),
		entries: map[string]*entry{}, touched: map[string]struct{}{}, graves: map[string]grave{},
		verdicts: map[string]int64{}, faults: map[string]fault{},
	}
	for _, ref := range inherited.Instances {
		if ref.Backend != backend.name {
			continue
		}
		if twin := t.entries[ref.InstanceID]; twin != nil { // a rename that was half saved
			config.Queue.Ended(ref, domain.Missing)
			continue
		}
		t.entries[ref.InstanceID] = &entry{id: ref.InstanceID, authority: ref.Authority}
	}
	for _, verdict := range inherited.Stale {
		if verdict.Backend == backend.name {
			t.verdicts[verdict.InstanceID] = verdict.Beat
		}
	}
	var memory domain.BackendMemory
	for _, m := range inherited.Backends {
		if m.Backend == backend.name {
			memory = m
		}
	}
	backend.inherit(memory, len(t.entries) > 0, config.ClockAhead)
	return t
}

// Run tracks the backend until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { t.pollLoop(ctx) })
	loops.Go(func() { t.watchLoop(ctx) })
	loops.Go(func() { t.rereadLoop(ctx) })
	loops.Go(func() { t.doubtLoop(ctx) })
	loops.Wait()
}

// doubtLoop passes the backend's doubt on to the next leader and to the report,
// and lists again after each disturbance.
func (t *Tracker) doubtLoop(ctx context.Context) {
	// A restore shows as a revision below the saved one, so that must not grow old.
	const saveRevisionEvery = time.Minute
	var saved domain.BackendMemory
	disturbed := t.backend.disturbed.Next()
	for ctx.Err() == nil {
		changed := t.backend.changed.Next()
		select {
		case <-disturbed:
			disturbed = t.backend.disturbed.Next()
			t.relist.Raise()
		default:
		}
		if memory := t.backend.memory(t.ClockAhead); memory != saved {
			t.Queue.Remember(memory)
			t.Changed()
			saved = memory
		}
		pace.Wait(ctx, saveRevisionEvery, changed)
	}
}

// Forget drops instances that have said goodbye, in this backend or another.
func (t *Tracker) Forget(goodbyes []domain.Goodbye) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetLocked(goodbyes)
}

func (t *Tracker) forgetLocked(goodbyes []domain.Goodbye) {
	for _, goodbye := range goodbyes {
		if e := t.entries[goodbye.InstanceID]; e != nil && e.authority != "" && e.authority != goodbye.Authority {
			continue // another worker's instance is not this one's to end
		}
		t.buryLocked(goodbye.InstanceID, afterEveryReading)
	}
}

func (t *Tracker) buryLocked(id string, order ports.Order) {
	t.graves[id] = grave{max(order, t.graves[id].order), t.listing}
	t.pardonLocked(id)
	t.clearFaultLocked(id)
	if e := t.entries[id]; e != nil {
		t.releaseLocked(e)
		t.schedule.set(e, time.Time{})
		delete(t.entries, id)
	}
}

func (t *Tracker) ref(e *entry) domain.InstanceRef {
	return domain.InstanceRef{Authority: e.authority, Backend: t.backend.name, InstanceID: e.id}
}

// scheduleLocked has the record read again at the given time.
func (t *Tracker) scheduleLocked(e *entry, at time.Time) {
	t.schedule.set(e, at)
	if e.place == 1 {
		t.reread.Raise()
	}
}
