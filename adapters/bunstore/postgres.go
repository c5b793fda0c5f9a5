package bunstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/appproxy-discovery/rollcall/migrations"
)

const (
	// The sizes of the pools. One connection of the last holds the leader's lock.
	readConnections, writeConnections, leadConnections = 5, 3, 4

	connectTimeout = 10 * time.Second

	// frozenAfter is how long the server waits for a coordinator that holds a lock
	// and says nothing. It leaves a successor time to take over within 12 s.
	frozenAfter = "'8s'"
	// lockSpace is "roll", the first key of our advisory locks.
	lockSpace = "1919904876"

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
	// The lock timeout is paid again at each halving, so it is shorter than an update's.
	beforeIsolating: `LOCK TABLE workers, worker_app_filters IN ROW EXCLUSIVE MODE;
		SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL lock_timeout = '25ms'`,
	walkIndexes: "SET LOCAL enable_sort = off",
}

// postgres goes beneath Bun only for LISTEN, COPY, the leader's lock and the start
// of an update.
type postgres struct {
	pools
	config *pgx.ConnConfig
	attach bool
	// loadSQL reads the workers of an update.
	loadSQL string
	// origin tells our own signals from those of other coordinators.
	origin string
	log    *slog.Logger
}

func openPostgres(url string, attach bool, log *slog.Logger) (*postgres, error) {
	pool, err := pgxpool.ParseConfig(url) // which, unlike pgx, takes and drops pool_* parameters
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, badURL("names a file that cannot be read: "+missing.Error(), "check sslrootcert, sslcert and sslkey")
	}
	if err != nil { // its text may quote the password
		return nil, badURL("is not a valid PostgreSQL URL",
			"use postgres://user:password@host:port/name?sslmode=…, and percent-encode special characters in the password")
	}
	config := pool.ConnConfig
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "rollcall"
	}
	// Bun inlines arguments, so preparing its statements would not pay.
	config.DefaultQueryExecMode, config.StatementCacheCapacity, config.DescriptionCacheCapacity = pgx.QueryExecModeExec, 0, 0

	p := &postgres{config: config, attach: attach, origin: rand.Text(), log: log}
	lead := p.openPool(leadConnections, writerSettings)
	p.pools = pools{read: p.openPool(readConnections, readerSettings), write: p.openPool(writeConnections, writerSettings), lead: lead, leadWrite: lead}
	p.loadSQL = workerRepository{lead, postgresDialect}.selectForUpdate(new([]*joinedRows), lead.NewRaw(authoritiesSQL)).String()
	return p, nil
}

func (p *postgres) openPool(connections int, settings string) *bun.DB {
	db := stdlib.OpenDB(*p.config, stdlib.OptionAfterConnect(applying(settings)))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return bun.NewDB(db, pgdialect.New())
}

func applying(settings string) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		if _, ok := ctx.Deadline(); !ok { // a pool may connect in the background, with no deadline
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, connectTimeout)
			defer cancel()
		}
		// A prepared statement would return a port range in binary, which portArray cannot read.
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "_int4", OID: pgtype.Int4ArrayOID, Codec: pgtype.TextCodec{}})
		err := conn.PgConn().Exec(ctx, settings).Close()
		if err != nil {
			_ = conn.Close(ctx) // the socket is closed whatever the error
		}
		return err
	}
}

// dropIdleConnections follows the failure of one connection. If the others have
// gone silent too, each would cost a request its whole deadline.
func (p *postgres) dropIdleConnections() {
	for _, pool := range []*bun.DB{p.read, p.write, p.lead} {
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
