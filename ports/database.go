package ports

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Errors that a database's callers act on. A database that cannot answer now is
// reported with an error that wraps [domain.ErrUnavailable].
var (
	// ErrNotLeader means that another coordinator leads, or that this one has lost its lock.
	ErrNotLeader = errors.New("this coordinator does not hold the leader's lock")
	// ErrRowBusy means that somebody else holds a lock on a worker's rows.
	ErrRowBusy = errors.New("the worker's row is locked")
)

// Database is the SQL database that any number of coordinators share. It keeps times
// to the microsecond.
type Database interface {
	// Prepare checks and migrates the database. Until it has succeeded every other
	// method is unavailable. An error that does not wrap [domain.ErrUnavailable] is
	// final, and says what to do.
	Prepare(ctx context.Context) error

	Reader
	Updater
	Coordination

	// SaveHeartbeats moves the LastSeenAt of instances, and of their workers,
	// forward to the database's time less each age. It writes no workers row and
	// no event, and ignores instances that are not stored.
	SaveHeartbeats(ctx context.Context, heartbeats []Heartbeat) error

	// Lead makes the caller the one leader, or returns [ErrNotLeader] at once.
	// ctx bounds only the attempt.
	Lead(ctx context.Context) (Leadership, error)
}

// Heartbeat is a sign of life that was seen Age ago.
type Heartbeat struct {
	domain.InstanceRef
	Age time.Duration
}

// Reader answers queries, each from one snapshot and in a number of statements
// that does not depend on the size of the answer.
type Reader interface {
	// Workers lists the workers for which an outcome has been saved.
	Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error)
	// Events reads the log.
	Events(ctx context.Context, query domain.EventQuery) (domain.EventPage, error)
	// LatestEvents returns, for each of filter.Authorities, its latest events that
	// match, up to limit of them, newest first.
	LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error)
	// Overlaps returns, for each of the workers that is ALIVE, up to limit other
	// ALIVE workers whose port ranges overlap its own on the same hostname, in any
	// letter case.
	Overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error)
	// Census counts the workers.
	Census(ctx context.Context) (domain.WorkerCounts, error)
}

// WorkerFinder is an optional part of a [Database], for the look-up that a heartbeat
// or a goodbye starts with.
type WorkerFinder interface {
	// FindWorkers returns those of the workers that exist, in any order. It is not
	// delayed by calls of [Reader]'s methods.
	FindWorkers(ctx context.Context, ids []uuid.UUID) ([]domain.Worker, error)
}

// HeartbeatReader is an optional part of a [Database]. Without it, the leader does not
// probe directly registered instances.
type HeartbeatReader interface {
	// DirectHeartbeats returns the latest saved heartbeat of each direct instance.
	DirectHeartbeats(ctx context.Context) ([]Heartbeat, error)
}

// Decide says what becomes of one worker. It is pure, and a database may call it
// more than once.
type Decide func(domain.Stored) domain.Outcome

// Updater changes workers.
type Updater interface {
	// Update locks the log, calls decide with what is stored under each of the
	// distinct authorities, and commits the outcomes with their events, which it
	// numbers in the order of authorities. It writes nothing if no outcome asks,
	// except to note a drifted row that an outcome has accepted as it is.
	// A worker that the database refuses is left as it was and holds up no other.
	// A direct instance that an update adds counts as heard at that moment.
	// After an error, the commit may or may not have happened.
	Update(ctx context.Context, authorities []string, decide Decide) (Commit, error)
}

// Commit is what an update did.
type Commit struct {
	// Changes are the new events in order, each with the outcome's worker.
	Changes []domain.Change
	// Refused says, by authority, why a worker was left as it was: [ErrRowBusy], a
	// [*domain.FieldError] for a value that its column lacks, or the database's own
	// objection.
	Refused map[string]error
}

// Coordination is how coordinators hear from each other.
type Coordination interface {
	// Board is cheap enough to poll every second.
	Board(ctx context.Context) (Board, error)
	// Report returns what the leader last saved; the zero value before that.
	Report(ctx context.Context) (domain.Report, error)
	// RequestRefresh raises the board's RefreshTicket, and ForceTicket with it if
	// force is set, and returns the new ticket.
	RequestRefresh(ctx context.Context, force bool) (ticket int64, err error)
	// Listen calls heard once it is listening, and then soon after each change to
	// the board or call of [Leadership.Pulse] that came through another Database
	// value. It returns when ctx ends or its connection fails. Signals may be lost.
	Listen(ctx context.Context, heard func(Signal)) error
}

// Board sums up what has changed in the database.
type Board struct {
	Span domain.LogSpan
	// ReportVersion rises with every saved report.
	ReportVersion int64
	// RefreshTicket is the latest refresh request, ForceTicket the latest forced one.
	RefreshTicket, ForceTicket int64
	// ForcedBy is who made the latest forced request.
	ForcedBy string
	// ReadOnly means that the database takes no writes from this coordinator.
	ReadOnly bool
}

// Signal says that the board may have changed, unless it carries a pulse.
type Signal struct {
	// ListedAt is a pulse: when the leader last listed each of its report's backends.
	ListedAt []time.Time
}
