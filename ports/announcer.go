package ports

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Announcer is a worker's side of one service group in one registry. It
// works whether or not the registry was up when it was made. One Announcer serves
// any number of records; calls for one record must not overlap.
type Announcer interface {
	// Address names the registry, without credentials.
	Address() string

	// Announce is both the first announcement and every heartbeat. When it returns
	// nil the registry holds the whole record, with a new heartbeat, and drops it
	// after ttl. The write is atomic, TTL included. A record that was absent or
	// different causes a hint; a mere heartbeat causes at most a [Beat] or a touch.
	// A record over [domain.MaxRecordBytes] is a [*domain.FieldError].
	Announce(ctx context.Context, record domain.Record, ttl time.Duration) error

	// Withdraw removes the record and says goodbye, also when the record is
	// already gone. Repeating it is harmless.
	Withdraw(ctx context.Context, record domain.Record) error

	// Monitor calls changed whenever its connection to the registry breaks or comes
	// back, so that the caller announces at once. It returns when ctx ends.
	Monitor(ctx context.Context, changed func())
}

// FailureWithdrawer is an optional part of an [Announcer]. Without it, a worker that
// has failed is withdrawn with a plain goodbye.
type FailureWithdrawer interface {
	// WithdrawFor is [Announcer.Withdraw] with a [domain.Goodbye.Reason]. A plain
	// goodbye may follow it.
	WithdrawFor(ctx context.Context, record domain.Record, reason domain.Reason) error
}
