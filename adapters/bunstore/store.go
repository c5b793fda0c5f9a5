// Package bunstore keeps the fleet and its event log in PostgreSQL or SQLite.
//
// A [Store] is a [ports.Database] and a [ports.CircuitReader], and is safe for
// concurrent use. Every request has a deadline. While the database cannot
// answer, errors wrap [domain.ErrUnavailable]; the store reconnects by itself.
//
// The workers and worker_app_filters tables have Backend.AI's columns, and with
// [Config.Attach] they are Backend.AI's own. All else is in tables named
// rollcall_*, which docs/storage.md describes.
//
// models.go has a Bun model for each table. The repositories in workers.go,
// instances.go, events.go, circuits.go and leader_state.go serve both databases, on
// a pool or in a transaction. What differs between the two is in engine.go.
package bunstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// requestTimeout is many times what the largest update or page takes.
	requestTimeout = 30 * time.Second
	// promptTimeout is for polling the board, by which an outage is noticed, and for the
	// look-up that all heartbeats wait for.
	promptTimeout = 8 * time.Second
)

// Config says which database to use.
type Config struct {
	// URL is postgres://… or sqlite:PATH.
	URL string
	// Attach shares the PostgreSQL database of Backend.AI's coordinator.
	Attach bool
	// Log may be nil.
	Log *slog.Logger
}

// Store is one coordinator's access to the database.
type Store struct {
	engine engine
	*dialect
	pools
	attach   bool
	log      *slog.Logger
	prepared atomic.Bool
	latest   latestEvent
	underWay *requestGroup

	// leading is cancelled by Close, which then waits for leaders.
	leading     context.Context
	stopLeading context.CancelFunc
	leaders     sync.WaitGroup
}

var (
	_ ports.Database       = (*Store)(nil)
	_ ports.WorkerFinder   = (*Store)(nil)
	_ ports.SinkProgress   = (*Store)(nil)
	_ ports.CircuitReader  = (*Store)(nil)
	_ ports.AppReader      = (*Store)(nil)
	_ ports.CapacityReader = (*Store)(nil)
	_ ports.WholeUpdater   = (*Store)(nil)
	_ ports.RefreshForcer  = (*Store)(nil)
)

// Open checks the configuration, and does not touch the database. Its error is
// a [*domain.FieldError].
func Open(config Config) (*Store, error) {
	s := &Store{attach: config.Attach, underWay: new(requestGroup), log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	switch scheme, rest, _ := strings.Cut(config.URL, ":"); {
	case isPostgres(config.URL):
		p, err := openPostgres(config.URL, config.Attach, s.log)
		if err != nil {
			return nil, err
		}
		s.engine, s.dialect, s.pools = p, postgresDialect, p.pools
	case scheme == "sqlite" && config.Attach:
		return nil, &domain.FieldError{Field: "attach", Problem: "Backend.AI's database is never SQLite", Fix: "set database to its postgres:// URL"}
	case scheme == "sqlite":
		l, err := openSQLite(rest)
		if err != nil {
			return nil, err
		}
		s.engine, s.dialect, s.pools = l, sqliteDialect, l.pools
	default:
		return nil, badURL("is not a database URL", "use postgres://user:password@host:port/name or sqlite:PATH")
	}
	s.leading, s.stopLeading = context.WithCancel(context.Background())
	return s, nil
}

// SetURL gives later connections another PostgreSQL URL, such as one with a new
// password. After an error, which is a [*domain.FieldError], the old one stays.
func (s *Store) SetURL(url string) error {
	if p, ok := s.engine.(*postgres); ok && isPostgres(url) {
		return p.setURL(url)
	}
	return badURL("can change only from one postgres:// URL to another", "restart the coordinator")
}

func isPostgres(url string) bool {
	return strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://")
}

func badURL(problem, fix string) error {
	return &domain.FieldError{Field: "database", Problem: problem, Fix: fix}
}

// Close ends any leadership and closes the connections.
func (s *Store) Close() error {
	s.prepared.Store(false)
	s.stopLeading()
	s.leaders.Wait()
	return s.engine.close()
}

var errUnprepared = unavailable("it has not been prepared yet")

func unavailable(cause string) error {
	return fmt.Errorf("database %w: %s", domain.ErrUnavailable, cause)
}

// request gives do a deadline, and turns its failure into one that callers act on.
func request[T any](ctx context.Context, s *Store, timeout time.Duration, do func(context.Context) (T, error)) (none T, err error) {
	if !s.prepared.Load() {
		return none, errUnprepared
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, leave := s.underWay.join(ctx)
	defer leave()
	result, err := do(ctx)
	if err != nil {
		return none, s.failure(ctx, err)
	}
	return result, nil
}

// exec is a request without a result.
func (s *Store) exec(ctx context.Context, do func(context.Context) error) error {
	_, err := request(ctx, s, requestTimeout, func(ctx context.Context) (any, error) { return nil, do(ctx) })
	return err
}

func (s *Store) failure(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, ports.ErrNotLeader), errors.Is(err, domain.ErrUnavailable):
		return err
	case errors.Is(context.Cause(ctx), errAbandoned):
		err = context.DeadlineExceeded
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		err = ctx.Err() // drivers report a deadline in many ways
	}
	return unavailable(s.engine.explain(ctx, err))
}

// snapshot is a request that sees the database at one moment.
func snapshot[T any](ctx context.Context, s *Store, pool *bun.DB, read func(context.Context, bun.Tx) (T, error)) (T, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) (result T, err error) {
		err = pool.RunInTx(ctx, &sql.TxOptions{Isolation: s.isolation, ReadOnly: true}, func(ctx context.Context, tx bun.Tx) (err error) {
			result, err = read(ctx, tx)
			return err
		})
		return result, err
	})
}
