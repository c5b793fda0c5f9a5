package bunstore

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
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

func (p *postgres) elect(ctx context.Context) (epoch int64, hold func(context.Context), err error) {
	conn, err := p.lead.Conn(ctx)
	if err != nil {
		return 0, nil, err
	}
	// One statement, so that the lock is never held without the timeout.
	var won bool
	err = conn.NewRaw("SELECT CASE WHEN pg_try_advisory_lock("+lockSpace+", "+leaderKey+`::int)
		THEN set_config('idle_session_timeout', `+frozenAfter+", false) IS NOT NULL ELSE false END").Scan(ctx, &won)
	if err == nil && !won {
		return 0, nil, cmp.Or(conn.Close(), ports.ErrNotLeader)
	}
	if err == nil {
		err = p.waitingForLog(ctx, conn, func() (err error) { epoch, err = raiseEpoch(ctx, conn); return err })
	}
	if err != nil {
		discard(conn) // it may hold the lock
		return 0, nil, err
	}
	return epoch, func(ctx context.Context) {
		defer discard(conn)
		_ = withPgx(conn, func(conn *pgx.Conn) error { p.hold(ctx, conn); return nil }) // fails only if the lock is gone
	}, nil
}

func withPgx(conn bun.Conn, use func(*pgx.Conn) error) error {
	return conn.Raw(func(driverConn any) error { return use(driverConn.(*stdlib.Conn).Conn()) })
}

func (p *postgres) hold(ctx context.Context, conn *pgx.Conn) {
	current := func() bool { return stampOf(conn) == p.current() }
	if err := watch(ctx, conn, current, func(string) {}); ctx.Err() == nil {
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
	err := p.read.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND classid = `+lockSpace+" AND objid = "+leaderKey+")").Scan(&held)
	return held, err
}

// watch passes on a connection's notifications until it fails, goes silent or is no longer wanted.
func watch(ctx context.Context, conn *pgx.Conn, wanted func() bool, notified func(payload string)) error {
	for wanted() {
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
	return errRetired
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

func (p *postgres) notify(db bun.IDB, signal ports.Signal) *bun.RawQuery {
	payload := p.origin
	if times, err := json.Marshal(signal.ListedAt); err == nil && signal.ListedAt != nil {
		payload += " " + string(times)
	}
	// A commit that notifies queues behind all others in the cluster that do.
	return db.NewRaw("NOTIFY "+channel+", ?; SET LOCAL lock_timeout = '5s'", payload)
}

func (p *postgres) listen(ctx context.Context, heard func(ports.Signal)) error {
	conn, err := p.connect(ctx, watcherSettings+"LISTEN "+channel)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx)) // which only writes, and so cannot wait
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	checking.Go(func() { p.keepCheckingServer(ctx) })

	heard(ports.Signal{})
	sameServer := func() bool { return stampOf(conn).server == p.current().server }
	return watch(ctx, conn, sameServer, func(payload string) {
		origin, times, _ := strings.Cut(payload, " ")
		if origin == p.origin {
			return
		}
		var listedAt []time.Time
		if json.Unmarshal([]byte(times), &listedAt) != nil {
			listedAt = nil // a signal without a pulse is always safe
		}
		heard(ports.Signal{ListedAt: listedAt})
	})
}
