package bunstore

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// A watched connection is pinged this often, and given up after pingTimeout.
	// Their sum is below frozenAfter, so a leader knows before it is replaced.
	pingInterval = time.Second
	pingTimeout  = 6 * time.Second

	channel = "rollcall"
	// leaderKey differs between installations in two schemas of one database.
	leaderKey = "'rollcall_log'::regclass::oid"
)

func (p *postgres) lead(ctx context.Context) (int64, func(context.Context), error) {
	var conn *pgx.Conn
	err := p.withWriter(ctx, func(pooled *pgxpool.Conn) error {
		// One statement, so that the lock is never held without the timeout.
		var won bool
		err := pooled.QueryRow(ctx, "SELECT CASE WHEN pg_try_advisory_lock("+lockSpace+", "+leaderKey+`::int)
			THEN set_config('idle_session_timeout', `+frozenAfter+", false) IS NOT NULL ELSE false END").Scan(&won)
		switch {
		case err != nil:
			hangUp(ctx, pooled.Conn()) // it may hold the lock
		case won:
			conn = pooled.Hijack()
		}
		pooled.Release()
		return err
	})
	if err != nil {
		return 0, nil, err
	}
	if conn == nil {
		return 0, nil, ports.ErrNotLeader
	}
	var epoch int64
	if err := p.waitingForLog(ctx, func() error { return conn.QueryRow(ctx, raiseEpochSQL).Scan(&epoch) }); err != nil {
		hangUp(ctx, conn)
		return 0, nil, err
	}
	return epoch, func(ctx context.Context) { p.hold(ctx, conn) }, nil
}

func (p *postgres) hold(ctx context.Context, conn *pgx.Conn) {
	defer hangUp(ctx, conn)
	if err := watch(ctx, conn, func(string) {}); ctx.Err() == nil {
		p.log.WarnContext(ctx, "connection that holds the leader's lock failed", "cause", plainCause(err))
		p.dropIdleConnections()
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = conn.Exec(ctx, "SELECT pg_advisory_unlock_all()") // hanging up does the same, a moment later
}

func (p *postgres) hasLeader(ctx context.Context) (bool, error) {
	var held bool
	err := p.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND classid = `+lockSpace+" AND objid = "+leaderKey+")").Scan(&held)
	return held, err
}

// watch passes on a connection's notifications until it fails or goes silent.
func watch(ctx context.Context, conn *pgx.Conn, notified func(payload string)) error {
	for {
		if err := receive(ctx, conn, notified); err != nil {
			return err
		}
		patience, cancel := context.WithTimeout(ctx, pingTimeout)
		err := conn.Ping(patience)
		cancel()
		if err != nil {
			return err
		}
	}
}

// receive returns nil when the next ping is due.
func receive(ctx context.Context, conn *pgx.Conn, notified func(payload string)) error {
	interval, cancel := context.WithTimeout(ctx, pingInterval)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(interval)
		if notification != nil {
			notified(notification.Payload)
		}
		if interval.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// A signal's payload is the sender's origin, then a pulse's times as JSON.

func (p *postgres) signal(ctx context.Context, db bun.IConn, signal ports.Signal) error {
	payload := p.origin
	if len(signal.ListedAt) > 0 {
		times, err := json.Marshal(signal.ListedAt)
		if err != nil {
			return err
		}
		payload += " " + string(times)
	}
	_, err := db.ExecContext(ctx, "NOTIFY "+channel+", ?", payload)
	return err
}

func (p *postgres) listen(ctx context.Context, heard func(ports.Signal)) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer hangUp(ctx, conn)
	patience, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if _, err := conn.Exec(patience, watcherSettings+"LISTEN "+channel); err != nil {
		return err
	}
	heard(ports.Signal{})
	return watch(ctx, conn, func(payload string) {
		origin, times, _ := strings.Cut(payload, " ")
		if origin == p.origin {
			return
		}
		listedAt, err := decodeList[time.Time]([]byte(times))
		if err != nil {
			listedAt = nil // a signal without a pulse is always safe
		}
		heard(ports.Signal{ListedAt: listedAt})
	})
}

// withWriter hands a connection to use, which must release it and be safe to
// repeat. Repeating once on a new connection costs less than pinging every old one.
func (p *postgres) withWriter(ctx context.Context, use func(*pgxpool.Conn) error) error {
	for retried := false; ; retried = true {
		pooled, err := p.writers.Acquire(ctx)
		if err != nil {
			return err
		}
		err = use(pooled)
		_, unfit := errors.AsType[unfitError](err)
		locked := sqlState(err) == lockNotAvailable || errors.Is(err, errTablesLocked)
		if err == nil || retried || ctx.Err() != nil || unfit || locked {
			return err
		}
		p.writers.Reset()
	}
}

// evictSQL ends our own sessions that hold the log's row and have stopped in the
// middle of sending or receiving, where no timeout of PostgreSQL's applies.
const evictSQL = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
		AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval ` + frozenAfter + `
		AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'rollcall_log'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock'))`

// errTablesLocked is a lock timeout that is not the log's, so not waited out.
var errTablesLocked = errors.New("somebody else has locked the workers tables")

// waitingForLog repeats lock for as long as somebody else has the log's row.
func (p *postgres) waitingForLog(ctx context.Context, lock func() error) error {
	for {
		if err := lock(); sqlState(err) != lockNotAvailable {
			return err
		}
		var evicted int
		if err := p.db.QueryRowContext(ctx, evictSQL).Scan(&evicted); err != nil {
			return err
		}
		if evicted > 0 {
			p.log.WarnContext(ctx, "ended the transaction of a frozen coordinator")
		}
	}
}
