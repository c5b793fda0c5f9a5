package application

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Subscription is one reader's place in the event log. It belongs to one
// goroutine. However slowly it is read, it delays nobody else.
type Subscription struct {
	inner *feed.Subscription
}

// Follow subscribes to the events after a cursor, or from now if that is zero.
// It returns [domain.ErrCursorExpired] if some of them are gone.
func (c *Coordinator) Follow(ctx context.Context, after domain.Cursor) (*Subscription, error) {
	inner, err := c.feed.Subscribe(ctx, after)
	if err != nil {
		return nil, err
	}
	return &Subscription{inner}, nil
}

// Next waits for the next changes, of every kind, in order and with no gap or
// repeat. It waits out a database that is down, and fails only with ctx's error
// or [domain.ErrCursorExpired]. The slice is shared: do not modify it.
func (s *Subscription) Next(ctx context.Context) ([]domain.Change, error) { return s.inner.Next(ctx) }

// Cursor is just after the last change that Next returned.
func (s *Subscription) Cursor() domain.Cursor { return s.inner.Cursor() }

// Close releases the subscription. Repeating it is harmless.
func (s *Subscription) Close() { s.inner.Close() }

// OnChange registers a handler for every change that any coordinator commits
// while this one runs. Call it before Run. Each handler has a goroutine of its
// own and gets changes in order; one that is slow or panics affects no other.
func (c *Coordinator) OnChange(handler func(context.Context, domain.Change)) {
	c.handlers = append(c.handlers, handler)
}

func (c *Coordinator) serveHandler(ctx context.Context, handler func(context.Context, domain.Change), after domain.Cursor) {
	for ctx.Err() == nil {
		subscription, err := c.feed.Subscribe(ctx, after)
		for err == nil {
			var changes []domain.Change
			changes, err = subscription.Next(ctx)
			for _, change := range changes {
				c.callHandler(ctx, handler, change)
			}
		}
		if subscription != nil {
			subscription.Close()
		}
		if errors.Is(err, domain.ErrCursorExpired) {
			c.log.Error("a change handler fell behind the event log, and resumes from now")
			after = domain.Cursor{}
			continue
		}
		pace.Sleep(ctx, time.Second)
	}
}

func (c *Coordinator) callHandler(ctx context.Context, handler func(context.Context, domain.Change), change domain.Change) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("a change handler panicked", "authority", change.Authority, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if ctx.Err() == nil {
		handler(ctx, change)
	}
}
