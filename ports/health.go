package ports

import (
	"context"
	"errors"
	"time"
)

// HealthCheck asks whether the proxy that is being announced can serve.
type HealthCheck interface {
	// Check returns nil if it can, or else says why not. Calls do not overlap, and
	// each has a deadline.
	Check(ctx context.Context) error
}

// What the check of a [Probe] can have seen. Its other errors are failures to reach the
// address, and wrap [context.DeadlineExceeded] if the time ran out.
var (
	// ErrRefused means that nothing listens.
	ErrRefused = errors.New("the connection was refused")
	// ErrHung means that the time ran out, although a new connection was accepted.
	ErrHung = errors.New("a new connection was accepted, but no answer came")
	// ErrBadAnswer means that something answered, but not as a healthy proxy does.
	ErrBadAnswer = errors.New("bad answer")
	// ErrStalled means that we ourselves stood still, so the check shows nothing.
	ErrStalled = errors.New("this process was stalled")
)

// Probe is a [HealthCheck] that holds a connection open between checks, and so learns
// of a crash without a timeout. Calls of its methods do not overlap.
type Probe interface {
	HealthCheck
	// Await waits for the given time, or until ctx ends. It reports true if it
	// returns early because the connection has closed.
	Await(ctx context.Context, longest time.Duration) (closed bool)
	// Close drops the connection. The next check makes a new one.
	Close() error
}

// Prober is how the leader reaches workers. It is safe for concurrent use, and
// connects only to addresses that the operator has allowed.
type Prober interface {
	// Probe takes a [domain.Spec.APIURL], and connects to nothing. Any status below
	// 500 passes its check.
	Probe(url string) Probe
	// Dial returns nil if the URL's port accepts a new connection.
	Dial(ctx context.Context, url string) error
}
