// Package feed follows the event log for any number of subscribers.
//
// Each subscriber gets every event after its cursor exactly once and in order,
// or [domain.ErrCursorExpired]. Subscribers pull: the latest events are shared
// from memory, and one that falls behind reads the log instead, so it slows
// nobody. All methods of a Feed are safe for concurrent use.
package feed

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxRecent lets the largest commits pass through memory whole.
	maxRecent = 16384
	// clientReads leaves connections for queries while many subscribers catch up.
	clientReads = 2
	// minPage is the least that a subscriber reads at once, however many are behind.
	minPage = 50
)

// Database is the part of the database that a feed reads.
type Database interface {
	ports.Reader
	Board(ctx context.Context) (ports.Board, error)
}

// Feed is one coordinator's place in the log.
type Feed struct {
	db Database
	// behind is raised when a commit shows that the feed has missed others.
	behind pace.Flag
	moved  pace.Bell
	// checks lets any number of new subscribers share one read of the board.
	checks pace.Batcher[struct{}, ports.Board]
	// reading has a token for each read of the log by a client.
	reading chan struct{}
	// lagging counts the subscribers that hold a page of the log, or wait for one.
	lagging atomic.Int64

	mu   sync.Mutex // guards the rest
	head domain.Cursor
	// life changes when the log is replaced or rewound, which ends all cursors.
	life int
	// recent ends at head. Subscribers hold parts of it, so it is never rewritten.
	recent      []domain.Change
	subscribers int
	lag         time.Duration
	movedAt     time.Time
}

// New returns a feed that raises behind when it wants [Feed.CatchUp] to be called.
func New(db Database, behind pace.Flag) *Feed {
	f := &Feed{db: db, behind: behind, reading: make(chan struct{}, clientReads)}
	f.checks.Do = pace.Shared(func(ctx context.Context) (ports.Board, error) { return f.CatchUp(ports.WithOwnWork(ctx)) })
	return f
}

// Head is just after the latest event that the feed knows of.
func (f *Feed) Head() domain.Cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.head
}

// Moved is closed when the head next moves.
func (f *Feed) Moved() <-chan struct{} { return f.moved.Next() }

// Load returns the number of subscribers, and how long the latest event took to
// reach the feed.
func (f *Feed) Load() (subscribers int, lag time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscribers, f.lag
}

// Publish hands over the consecutive changes of a commit, which saves reading them back.
func (f *Feed) Publish(changes []domain.Change) {
	if len(changes) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	first, last := changes[0].Cursor, changes[len(changes)-1]
	if first.Log != f.head.Log || first.Seq > f.head.Seq+1 {
		f.behind.Raise()
		return
	}
	known := int(f.head.Seq + 1 - first.Seq)
	if known >= len(changes) {
		return
	}
	var recent []domain.Change
	if f.subscribers > 0 {
		recent = append(f.recent, changes[known:]...) //nolint:gocritic // moveLocked stores it
	}
	f.lag = max(0, time.Since(last.At))
	f.moveLocked(last.Cursor, recent[max(0, len(recent)-maxRecent):])
}

func (f *Feed) moveLocked(head domain.Cursor, recent []domain.Change) {
	f.head, f.recent, f.movedAt = head, recent, time.Now()
	f.moved.Ring()
}

// CatchUp reads the board and brings the feed up to it.
func (f *Feed) CatchUp(ctx context.Context) (ports.Board, error) {
	known := f.Head()
	board, err := f.db.Board(ctx)
	if err != nil {
		return ports.Board{}, err
	}
	for from, more := f.approach(known, board.Span); more; from, more = f.approach(domain.Cursor{}, board.Span) {
		changes, err := f.read(ctx, from, domain.MaxPageSize)
		if err != nil || len(changes) == 0 {
			return board, err
		}
		f.Publish(changes)
	}
	return board, nil
}

// approach moves the head as far towards span as it can without reading, and
// says from where to read the rest. known is the head from before span was read.
func (f *Feed) approach(known domain.Cursor, span domain.LogSpan) (from domain.Cursor, more bool) {
	const keepRecentFor = 5 * time.Second
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.head.Log != span.Head.Log || span.Head.Seq < known.Seq:
		f.life++
		f.moveLocked(span.Head, nil)
	case f.head.Seq >= span.Head.Seq:
		if time.Since(f.movedAt) > keepRecentFor {
			f.recent = nil
		}
	case f.subscribers == 0 || !span.Holds(f.head):
		f.moveLocked(span.Head, nil)
	default:
		return f.head, true
	}
	return domain.Cursor{}, false
}

// read returns the next page of the log, with its workers as they are now.
func (f *Feed) read(ctx context.Context, after domain.Cursor, limit int) ([]domain.Change, error) {
	page, err := f.db.Events(ctx, domain.EventQuery{After: after.Seq, Limit: limit})
	if err != nil {
		return nil, fmt.Errorf("read the event log: %w", err)
	}
	if !page.Span.Holds(after) {
		return nil, domain.ErrCursorExpired
	}
	if len(page.Events) == 0 {
		return nil, nil
	}
	authorities := make([]string, len(page.Events))
	for i, event := range page.Events {
		authorities[i] = event.Authority
	}
	slices.Sort(authorities)
	found, err := f.db.Workers(ctx, domain.WorkerQuery{
		Filter: domain.WorkerFilter{Authorities: slices.Compact(authorities)},
		Limit:  domain.MaxPageSize,
	})
	if err != nil {
		return nil, fmt.Errorf("read the workers of events: %w", err)
	}
	workers := make(map[string]*domain.Worker, len(found.Workers))
	for i := range found.Workers {
		workers[found.Workers[i].Authority] = &found.Workers[i]
	}
	changes := make([]domain.Change, len(page.Events))
	for i, event := range page.Events {
		worker := workers[event.Authority]
		if worker == nil { // deleted by hand; its event must still be delivered
			worker = &domain.Worker{ID: event.WorkerID, Authority: event.Authority, Status: event.To}
		}
		changes[i] = domain.Change{Event: event, Worker: worker}
	}
	return changes, nil
}
