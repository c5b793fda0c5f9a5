package commit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Queue holds a leader's evidence until it is committed. Adding never waits for
// the database, and whatever gathers during one commit shares the next.
type Queue struct {
	attribution atomic.Pointer[attribution]
	writer      *Writer
	leadership  ports.Leadership
	// changed is called when Problem changes.
	changed func()
	work    pace.Flag
	settled pace.Bell

	mu      sync.Mutex // guards the rest
	state   leaderState
	waiting map[string]*entry
	// line is the waiting entries in order, except those in parked.
	line []*entry
	// parked are entries that the database refused, and why.
	parked map[string]error
	// committing are the entries of the running commit.
	committing []*entry
	// added numbers the calls of add.
	added uint64
	// paused counts the running calls of Together.
	paused  int
	tally   domain.Tally
	failure error
}

// entry is the unsaved evidence of one worker. With none, the worker is only repaired.
type entry struct {
	authority string
	facts     []fact
	inLine    bool
	// first is the number of the call that added its oldest evidence, at addedAt.
	first   uint64
	addedAt time.Time
}

// NewQueue returns a queue that commits under leadership.
func NewQueue(writer *Writer, leadership ports.Leadership, changed func()) *Queue {
	return &Queue{
		writer: writer, leadership: leadership, changed: changed, work: pace.NewFlag(),
		state: newLeaderState(), waiting: map[string]*entry{}, parked: map[string]error{},
	}
}

// Seen queues a live instance.
func (q *Queue) Seen(instance *domain.Instance, listener SaveListener) {
	q.add(instance.Authority, fact{subject: subject{inBackend, instance.Backend, instance.InstanceID}, seen: instance, listener: listener})
}

// Ended queues the end of an instance in one backend.
func (q *Queue) Ended(authority string, e domain.Ending) {
	q.add(authority, fact{subject: subject{inBackend, e.Backend, e.InstanceID}, reason: e.Reason, lapsed: e.Lapsed})
}

// Goodbye queues the end of an instance in every backend.
func (q *Queue) Goodbye(goodbye domain.Goodbye) {
	kind := saidGoodbye
	if goodbye.Reason != "" {
		kind = withdrawn
	}
	q.add(goodbye.Authority, fact{subject: subject{kind: kind, id: goodbye.InstanceID}, reason: goodbye.Reason})
}

// Probed queues what the probes of one address have shown.
func (q *Queue) Probed(authority string, report domain.ProbeReport) {
	q.add(authority, fact{subject: subject{kind: probed, id: report.URL}, probe: &report})
}

// Unprobed queues the removal of what an earlier leader's probes have shown.
func (q *Queue) Unprobed(authority string) { q.add(authority, fact{subject: subject{kind: unprobed}}) }

// Version queues the version in a worker's bare record.
func (q *Queue) Version(authority, version string) {
	q.add(authority, fact{subject: subject{kind: versioned}, version: version})
}

// Attribute puts the losses of the workers that report lists as held down to actor, until end is called.
func (q *Queue) Attribute(actor string, report domain.Report) (end func()) {
	q.attribution.Store(&attribution{actor, report})
	return func() { q.attribution.Store(nil) }
}

type attribution struct {
	actor  string
	report domain.Report
}

// Repair queues a look at a worker's row.
func (q *Queue) Repair(authority string) { q.add(authority) }

// Together starts no commit while add runs, so that a worker whose instance was
// replaced is not seen half way.
func (q *Queue) Together(add func()) {
	q.pause(1)
	defer q.pause(-1)
	add()
}

func (q *Queue) pause(by int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.paused += by; q.paused == 0 && (len(q.line) > 0 || !q.state.empty()) {
		q.work.Raise()
	}
}

func (q *Queue) add(authority string, items ...fact) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.added++
	e := q.entryLocked(authority)
	e.facts = withFacts(e.facts, items...)
	q.joinLocked(e)
	if q.paused == 0 {
		q.work.Raise()
	}
}

func (q *Queue) entryLocked(authority string) *entry {
	e := q.waiting[authority]
	if e == nil {
		e = &entry{authority: authority, first: q.added, addedAt: time.Now()}
		q.waiting[authority] = e
	}
	return e
}

func (q *Queue) joinLocked(e *entry) {
	if !e.inLine {
		e.inLine = true
		q.line = append(q.line, e)
	}
}

// Flush waits until what is queued now has been committed, or handed back to its
// listener. It gives up at the first commit that fails, and on a worker that stays refused.
func (q *Queue) Flush(ctx context.Context) error {
	const parkedPatience = time.Second // Backend.AI locks rows for less
	q.mu.Lock()
	last, start := q.added, time.Now()
	q.mu.Unlock()
	for tried := false; ; tried = true {
		settled := q.settled.Next()
		q.mu.Lock()
		pending, parked := q.unsavedLocked(func(e *entry) bool { return e.first <= last })
		failure, problem := q.failure, q.problemLocked()
		q.mu.Unlock()
		switch {
		case !pending && !parked:
			return nil
		case tried && failure != nil:
			return failure
		case !pending && time.Since(start) >= parkedPatience:
			return errors.New(problem)
		case !pace.Wait(ctx, parkedPatience, settled):
			return ctx.Err()
		}
	}
}

// unsavedLocked reports whether entries that match are on their way, and whether any are parked.
func (q *Queue) unsavedLocked(match func(*entry) bool) (pending, parked bool) {
	look := func(e *entry) {
		if match(e) {
			_, refused := q.parked[e.authority]
			pending, parked = pending || !refused, parked || refused
		}
	}
	for _, e := range q.committing {
		look(e)
	}
	for _, e := range q.waiting {
		look(e)
	}
	return pending, parked
}

// Behind reports whether some evidence that was not refused has waited for longer than limit.
func (q *Queue) Behind(limit time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := time.Now().Add(-limit)
	pending, _ := q.unsavedLocked(func(e *entry) bool { return e.addedAt.Before(before) })
	return pending
}

// Tally counts what the queue has changed so far.
func (q *Queue) Tally() domain.Tally {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tally
}

// Len is the number of workers with unsaved evidence.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// Problem says why some evidence cannot be saved; it is empty if all can.
func (q *Queue) Problem() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.problemLocked()
}

func (q *Queue) problemLocked() string {
	if q.failure != nil {
		return q.failure.Error()
	}
	first := ""
	for authority := range q.parked {
		if first == "" || authority < first {
			first = authority
		}
	}
	if first == "" {
		return ""
	}
	return fmt.Sprintf("changes to %d worker(s) cannot be saved yet, such as %s: %v", len(q.parked), domain.Excerpt(first), q.parked[first])
}
