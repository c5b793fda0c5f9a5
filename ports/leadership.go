package ports

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Leadership is the right to lead discovery. Another coordinator can take it
// within 3 s of the holder's death, and within 12 s of its freezing, even in
// the middle of a transaction. From then on the database itself fails this
// value's writes, with [ErrNotLeader].
type Leadership interface {
	Updater

	// Lost is closed once the leadership has ended, or can no longer be confirmed.
	Lost() <-chan struct{}
	// Resign ends the leadership within a bounded time. Repeating it is harmless.
	Resign()

	// Inherit returns what earlier leaders left.
	Inherit(ctx context.Context) (LeaderState, error)
	// Remember saves a memo in one transaction.
	Remember(ctx context.Context, memo Memo) error
	// Pulse tells the other coordinators that the leader works, and when it listed
	// the backends. It writes no row.
	Pulse(ctx context.Context, listedAt []time.Time) error

	// Drifted returns the authorities whose workers row, or filter rows of ours,
	// are not as the last update found or left them. That includes a row which
	// no update has seen, and one that was deleted. It may include a worker whose
	// other filters changed. It writes nothing.
	Drifted(ctx context.Context) ([]string, error)
	// Overdue returns what time has caught up with: the direct instances that the
	// database has not heard from for longer than silence, on its own clock, and
	// the workers whose cordon has expired by now. Its cost follows its answer.
	// It fails while heartbeats would, for want of their workers' rows.
	Overdue(ctx context.Context, silence time.Duration, now time.Time) (Overdue, error)
	// Prune removes the oldest events, up to the first that is not before the
	// given time, without holding up updates.
	Prune(ctx context.Context, before time.Time) error
}

// LeaderState is the state that outlives a leader.
type LeaderState struct {
	// Now is the database's clock.
	Now time.Time
	// Instances are all that are stored, except the direct ones.
	Instances []domain.InstanceRef
	Backends  []domain.BackendMemory
	Stale     []domain.StaleVerdict
	// Probed are the workers that have [domain.Worker.Probes].
	Probed []string
	// Progress is, by name, the latest event that each sink has taken.
	Progress map[string]domain.Cursor
}

// Memo changes the [LeaderState] and the report. Its zero fields change nothing.
type Memo struct {
	// Backends replace those of the same name.
	Backends []domain.BackendMemory
	// Forget drops the named backends and their marks of staleness.
	Forget []string
	// Stale are marks to save. Pardoned are marks to drop, whatever their Beat.
	Stale, Pardoned []domain.StaleVerdict
	Progress        map[string]domain.Cursor
	Report          *domain.Report
}

// Overdue is the answer of [Leadership.Overdue].
type Overdue struct {
	Silent         []domain.InstanceRef
	ExpiredCordons []string
}
