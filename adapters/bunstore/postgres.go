package bunstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/migrations"
)

const (
	// The sizes of the pools. One connection of the last holds the leader's lock.
	readConnections, ownConnections, writeConnections, leadConnections = 4, 1, 3, 4

	// frozenAfter is how long the server waits for a coordinator that holds a lock
	// and says nothing. It leaves a successor time to take over within 12 s.
	frozenAfter = "'8s'"
	// lockSpace is "roll", the first key of our advisory locks.
	lockSpace = "1919904876"

	versionsOf = "SELECT coalesce(bit_xor(hashtidextended(ctid, xmin::text::bigint)), 0) FROM "

	// Settings are made after connecting, as PgBouncer refuses them at startup.
	// Bun's quoting depends on standard_conforming_strings.
	sessionSettings = `SET standard_conforming_strings = on; SET client_encoding = 'UTF8';
		SET timezone = 'UTC'; SET datestyle = 'ISO'; SET jit = off;
		SET default_transaction_isolation = 'read committed';
		SET idle_in_transaction_session_timeout = ` + frozenAfter + ";"
	// Sorting or joining the whole fleet should not spill to disk.
	poolSettings   = sessionSettings + "SET statement_timeout = '30s'; SET work_mem = '32MB';"
	readerSettings = poolSettings + "SET lock_timeout = '5s'"
	// A writer looks for a frozen holder of the log each time that its wait runs out.
	writerSettings    = poolSettings + "SET lock_timeout = '2s'"
	watcherSettings   = "SET idle_session_timeout = " + frozenAfter + ";"
	migrationSettings = sessionSettings + "SELECT pg_advisory_lock(" + lockSpace + ", 0);" + watcherSettings
)

var postgresDialect = &dialect{
	migrations:     migrations.Postgres,
	isolation:      sql.LevelRepeatableRead,
	readOnly:       "current_setting('transaction_read_only') = 'on'",
	hasTable:       "to_regclass(?) IS NOT NULL",
	jsonList:       "json_agg",
	jsonObject:     "json_build_object",
	jsonDocument:   "r.document::json",
	position:       "strpos",
	theirCollation: ` COLLATE "default"`,
	eventsOfEach:   "rollcall_workers r CROSS JOIN LATERAL (SELECT * FROM rollcall_events WHERE seq = ANY (ARRAY(?)) OFFSET 0) e",
	// This lock lets Backend.AI go on adding circuits to the worker. xmin makes a row
	// busy that has changed since the statement read it.
	rowIsBusy:  "w.id IS NOT NULL AND NOT EXISTS (SELECT FROM workers WHERE id = w.id AND xmin = w.xmin FOR NO KEY UPDATE SKIP LOCKED)",
	skipLocked: "FOR UPDATE SKIP LOCKED",
	// Every version of a row has its own place and transaction.
	rowVersions: `SELECT concat_ws(' ', (` + versionsOf + `workers), (` + versionsOf + `worker_app_filters), (` + versionsOf + `rollcall_workers))`,
	// The lock timeout is paid again at each halving, so it is shorter than an update's.
	beforeIsolating: `LOCK TABLE workers, worker_app_filters IN ROW EXCLUSIVE MODE;
		SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL lock_timeout = '25ms'`,
	walkIndexes: "SET LOCAL enable_sort = off",
}

// postgres goes beneath Bun only for LISTEN, bulk writes, the leader's lock and the start
// of an update.
type postgres struct {
	pools
	*connector
	attach bool
	// loadSQL reads the workers of an update.
	loadSQL string
	// origin tells our own signals from those of other coordinators.
	origin string
}

func openPostgres(url string, attach bool, log *slog.Logger) (*postgres, error) {
	p := &postgres{connector: &connector{log: log}, attach: attach, origin: rand.Text()}
	p.moved = p.dropIdleConnections
	if err := p.setURL(url); err != nil {
		return nil, err
	}
	lead := p.openPool(leadConnections, writerSettings)
	p.pools = pools{
		read: p.openPool(readConnections, readerSettings), own: p.openPool(ownConnections, readerSettings),
		write: p.openPool(writeConnections, writerSettings), lead: lead, leadWrite: lead,
	}
	p.loadSQL = workerRepository{lead, postgresDialect}.selectForUpdate(new([]*joinedRows), lead.NewRaw(authoritiesSQL)).String()
	return p, nil
}

// dropIdleConnections follows the failure of one connection. If the others have
// gone silent too, each would cost a request its whole deadline.
func (p *postgres) dropIdleConnections() {
	for _, pool := range []*bun.DB{p.read, p.own, p.write, p.lead} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(pool.Stats().MaxOpenConnections)
	}
}

// exclusively migrates on one connection, which takes the lock as it is made.
// So no statement runs without the lock, and a crash releases it.
func (p *postgres) exclusively(_ context.Context, migrate func(*bun.DB) error) error {
	db := p.openPool(1, migrationSettings)
	defer db.Close()
	return migrate(db)
}

func (*postgres) clock(ctx context.Context, db bun.IDB) (now time.Time, err error) {
	err = db.NewSelect().ColumnExpr("clock_timestamp()").Scan(ctx, &now)
	return now.UTC(), err
}

func (p *postgres) examine(ctx context.Context) (server, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	db := p.openPool(2, "") // our settings need a server that has passed
	defer db.Close()
	var (
		number            int
		version, encoding string
	)
	err := db.NewRaw(`SELECT current_setting('server_version_num')::int, split_part(current_setting('server_version'), ' ', 1),
		current_setting('server_encoding')`).Scan(ctx, &number, &version, &encoding)
	switch {
	case err != nil:
	case number < 140000: // for idle_session_timeout
		err = unfitError(fmt.Sprintf("PostgreSQL %s is too old: use 14 or later", version))
	case encoding != "UTF8":
		err = unfitError(fmt.Sprintf("the database's encoding is %s: create it with ENCODING 'UTF8'", encoding))
	default:
		err = checkPooler(ctx, db)
	}
	return server{version: "PostgreSQL " + version}, err
}

// checkPooler makes sure that each connection keeps a session to itself, on
// which the leader's lock, LISTEN and our timeouts all depend.
func checkPooler(ctx context.Context, db *bun.DB) (err error) {
	conns := make([]bun.Conn, 2)
	for i := range conns {
		if conns[i], err = db.Conn(ctx); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	users, sessions := map[int]bun.Conn{}, map[bun.Conn]int{}
	// The turns are uneven, so that no rotation of sessions looks steady.
	for _, turn := range []int{0, 1, 1, 0, 0, 1, 0, 1} {
		conn, pid := conns[turn], 0
		if err := conn.NewRaw("SELECT pg_backend_pid()").Scan(ctx, &pid); err != nil {
			return err
		}
		if users[pid].Conn != nil && users[pid] != conn || sessions[conn] != 0 && sessions[conn] != pid {
			return unfitError("a connection pooler shares sessions between clients, which breaks leader election: " +
				"set PgBouncer's pool_mode to session, or connect to PostgreSQL itself")
		}
		users[pid], sessions[conn] = conn, pid
	}
	return nil
}
