package ports

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Sink takes the event log out of rollcall, as a webhook does. The leader hands
// it every change in order, one at a time, and repeats a change until Deliver
// returns nil. After a crash the latest changes may come again.
type Sink interface {
	// Name is stable across restarts, and holds no secret. Progress is saved under it.
	Name() string
	// Deliver returns within a bounded time; nil for a change that it does not want.
	Deliver(ctx context.Context, change domain.Change) error
}

// RetryLaterError is a sink's failure, with the least time to wait before the next attempt.
type RetryLaterError struct {
	Err   error
	After time.Duration
}

func (e *RetryLaterError) Error() string { return e.Err.Error() }

func (e *RetryLaterError) Unwrap() error { return e.Err }

// SinkProgress is an optional part of a [Database], by which an operator on any
// coordinator tells the leader to skip an event.
type SinkProgress interface {
	// SkipEvent counts the event as taken, if it is the next after the sink's saved progress.
	SkipEvent(ctx context.Context, sink string, event domain.Cursor) error
	// Taken reports whether the sink's saved progress has reached the event.
	Taken(ctx context.Context, sink string, event domain.Cursor) (bool, error)
}
