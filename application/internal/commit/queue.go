package commit

import (
	"context"
	"fmt"
	"sync"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Queue holds a leader's evidence until it is committed. Adding never waits for
// the database, and whatever gathers during one commit shares the next.
type Queue struct {
	writer     *Writer
	leadership ports.Leadership
	// changed is called when Problem changes.
	changed func()
	work    pace.Flag
	settled pace.Bell

	mu      sync.Mutex // guards the rest
	notes   notes
	waiting map[string]*entry
	// line is the waiting entries in order, except those in parked.
	line []*entry
	// parked are entries that the database refused, and why.
	parked map[string]error
	// joined and served count the entries that have entered and left the line.
	joined, served int
	// holding keeps the line still while a batch is being added.
	holding int
	tally   domain.Tally
	failure error
}

// entry is the unsaved news of one worker. With none, the worker is only repaired.
type entry struct {
	authority string
	news      []news
	inLine    bool
}

// NewQueue returns a queue that commits under leadership.
func NewQueue(writer *Writer, leadership ports.Leadership, changed func()) *Queue {
	return &Queue{
		writer: writer, leadership: leadership, changed: changed, work: pace.NewFlag(),
		notes: newNotes(), waiting: map[string]*entry{}, parked: map[string]error{},
	}
}

// Seen queues a live instance.
func (q *Queue) Seen(instance *domain.Instance, witness Witness) {
	q.add(instance.Authority, news{backend: instance.Backend, instanceID: instance.InstanceID, seen: instance, witness: witness})
}

// Ended queues the end of an instance in one backend.
func (q *Queue) Ended(instance domain.InstanceRef, reason domain.Reason) {
	q.add(instance.Authority, news{backend: instance.Backend, instanceID: instance.InstanceID, reason: reason})
}

// Goodbye queues the end of an instance in every backend.
func (q *Queue) Goodbye(goodbye domain.Goodbye) {
	q.add(goodbye.Authority, news{instanceID: goodbye.InstanceID})
}

// Repair queues a look at a worker's row.
func (q *Queue) Repair(authority string) { q.add(authority) }

// Together starts no commit while add runs, so that a worker whose instance was
// replaced is not seen half way.
func (q *Queue) Together(add func()) {
	q.hold(1)
	defer q.work.Raise()
	defer q.hold(-1)
	add()
}

func (q *Queue) hold(by int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.holding += by
}

func (q *Queue) add(authority string, items ...news) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entryLocked(authority)
	e.news = withNews(e.news, items...)
	q.joinLocked(e)
	if q.holding == 0 {
		q.work.Raise()
	}
}

func (q *Queue) entryLocked(authority string) *entry {
	e := q.waiting[authority]
	if e == nil {
		e = &entry{authority: authority}
		q.waiting[authority] = e
	}
	return e
}

func (q *Queue) joinLocked(e *entry) {
	if !e.inLine {
		e.inLine = true
		q.line = append(q.line, e)
		q.joined++
	}
}

// Flush waits until what is queued now has been committed or refused. It gives
// up at the first commit that fails.
func (q *Queue) Flush(ctx context.Context) error {
	q.mu.Lock()
	target := q.joined
	q.mu.Unlock()
	for tried := false; ; tried = true {
		settled := q.settled.Next()
		q.mu.Lock()
		served, failure := q.served, q.failure
		q.mu.Unlock()
		if served >= target {
			return nil
		}
		if tried && failure != nil {
			return failure
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Tally counts what the queue has changed so far.
func (q *Queue) Tally() domain.Tally {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tally
}

// Len is the number of workers with unsaved news.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// Problem says why some news cannot be saved; it is empty if all can.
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
