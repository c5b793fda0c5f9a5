package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Subscription is one reader's place in the log. It belongs to one goroutine,
// except that any may close it.
type Subscription struct {
	feed   *Feed
	cursor domain.Cursor
	life   int
	close  sync.Once
	// lagging is set while it counts in the feed's.
	lagging atomic.Bool
}

// Subscribe starts after the given cursor, or now if that is zero.
func (f *Feed) Subscribe(ctx context.Context, after domain.Cursor) (*Subscription, error) {
	if head := f.Head(); head.IsZero() || !after.IsZero() && after != head {
		board, err := f.checks.Call(ctx, struct{}{})
		if err != nil {
			return nil, err
		}
		if !after.IsZero() && !board.Span.Holds(after) {
			return nil, domain.ErrCursorExpired
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if after.IsZero() {
		after = f.head
	}
	f.subscribers++
	return &Subscription{feed: f, cursor: after, life: f.life}, nil
}

// Cursor is just after the last change that Next returned.
func (s *Subscription) Cursor() domain.Cursor { return s.cursor }

// Close releases the subscription.
func (s *Subscription) Close() {
	s.setLagging(false)
	s.close.Do(func() {
		s.feed.mu.Lock()
		defer s.feed.mu.Unlock()
		s.feed.subscribers--
	})
}

// Next waits for the next changes, through any outage of the database.
func (s *Subscription) Next(ctx context.Context) ([]domain.Change, error) {
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 2 * time.Second}
	for ctx.Err() == nil {
		moved := s.feed.Moved()
		changes, behind, err := s.fromMemory()
		if s.setLagging(behind); behind {
			changes, err = s.fromLog(ctx)
		}
		switch {
		case len(changes) > 0:
			s.cursor = changes[len(changes)-1].Cursor
			return changes, nil
		case errors.Is(err, domain.ErrCursorExpired):
			return nil, err
		case behind:
			pace.Sleep(ctx, retry.Next())
		default:
			select {
			case <-moved:
			case <-ctx.Done():
			}
		}
	}
	return nil, ctx.Err()
}

func (s *Subscription) setLagging(lagging bool) {
	switch was := s.lagging.Swap(lagging); {
	case lagging && !was:
		s.feed.lagging.Add(1)
	case was && !lagging:
		s.feed.lagging.Add(-1)
	}
}

// fromLog reads less as more clients lag, since each holds its page until it has sent it.
func (s *Subscription) fromLog(ctx context.Context) ([]domain.Change, error) {
	f := s.feed
	if ports.IsOwnWork(ctx) {
		return f.read(ctx, s.cursor, domain.MaxPageSize)
	}
	select {
	case f.reading <- struct{}{}:
		defer func() { <-f.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return f.read(ctx, s.cursor, max(minPage, domain.MaxPageSize/int(max(1, f.lagging.Load()))))
}

func (s *Subscription) fromMemory() (changes []domain.Change, behind bool, err error) {
	f := s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	missed := f.head.Seq - s.cursor.Seq
	switch {
	case s.life != f.life:
		return nil, false, domain.ErrCursorExpired
	case missed <= 0:
		return nil, false, nil
	case missed > int64(len(f.recent)):
		return nil, true, nil
	}
	changes = f.recent[len(f.recent)-int(missed):]
	return slices.Clip(changes[:min(len(changes), domain.MaxPageSize)]), false, nil
}
