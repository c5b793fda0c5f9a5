package bunstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/appproxy-discovery/rollcall/ports"
)

// copyThreshold is the number of new rows from which COPY repays its round trip.
const copyThreshold = 64

const (
	// Once we have the log we wait only briefly for anybody else, well below the
	// second after which PostgreSQL would pick Backend.AI as a deadlock's victim.
	lockLogSQL = `SELECT name, head, epoch, clock_timestamp(), set_config('lock_timeout', '250ms', true)
		FROM (SELECT name, head, epoch FROM rollcall_log FOR UPDATE) log`
	// This lock lets Backend.AI go on adding circuits to the worker.
	lockRowsSQL = "SELECT authority FROM workers WHERE authority = ANY ($1::text[]) FOR NO KEY UPDATE SKIP LOCKED"
	// A commit that notifies queues behind all others in the cluster that do.
	notifySQL = "SELECT pg_notify('" + channel + "', $1), set_config('lock_timeout', '5s', true)"
	// The timeout is paid again at each halving, so it is shorter still.
	beCarefulSQL = `LOCK TABLE workers, worker_app_filters IN ROW EXCLUSIVE MODE;
		SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL lock_timeout = '25ms'`
)

var postgresLoad = postgresDialect.loadQuery("unnest($1::text[]) n (authority)")

// postgresTransaction takes two round trips: one to lock and load, one to write
// and commit.
type postgresTransaction struct {
	conn   *pgxpool.Conn
	origin string
}

func (p *postgres) begin(ctx context.Context, authorities []string) (transaction, loaded, error) {
	t := &postgresTransaction{origin: p.origin}
	var state loaded
	err := p.waitingForLog(ctx, func() error {
		return p.withWriter(ctx, func(conn *pgxpool.Conn) (err error) {
			t.conn = conn
			if state, err = t.load(ctx, authorities, p.attach); err != nil {
				t.end(ctx)
			}
			return err
		})
	})
	return t, state, err
}

func (t *postgresTransaction) load(ctx context.Context, authorities []string, attach bool) (loaded, error) {
	var (
		state  loaded
		batch  pgx.Batch
		begun  bool
		locked = map[string]bool{}
	)
	batch.Queue("BEGIN").Query(func(pgx.Rows) error { begun = true; return nil })
	batch.Queue(lockLogSQL).QueryRow(func(row pgx.Row) error {
		return row.Scan(&state.head.Log, &state.head.Seq, &state.epoch, &state.now, nil)
	})
	batch.Queue(lockRowsSQL, authorities).Query(func(rows pgx.Rows) error {
		var authority string
		_, err := pgx.ForEachRow(rows, []any{&authority}, func() error { locked[authority] = true; return nil })
		return err
	})
	if attach {
		batch.Queue(columnsSQL).Query(func(rows pgx.Rows) error {
			types, err := scanColumnTypes(rows)
			if err != nil {
				return err
			}
			return compareColumns(types)
		})
	}
	batch.Queue(postgresLoad, authorities).Query(func(rows pgx.Rows) (err error) {
		state.workers, err = scanFound(rows)
		return err
	})
	err := t.conn.SendBatch(ctx, &batch).Close()
	if waitedForLog := begun && state.now.IsZero(); sqlState(err) == lockNotAvailable && !waitedForLog {
		return state, errTablesLocked
	}
	for authority, f := range state.workers {
		f.busy = f.Row != nil && !locked[authority]
	}
	return state, err
}

func (t *postgresTransaction) commit(ctx context.Context, writes []write) error {
	return t.write(ctx, writes, "COMMIT")
}

func (t *postgresTransaction) beCareful(ctx context.Context) error {
	_, err := t.conn.Exec(ctx, beCarefulSQL)
	if sqlState(err) == lockNotAvailable {
		return errTablesLocked
	}
	return err
}

func (t *postgresTransaction) try(ctx context.Context, writes []write) error {
	if _, err := t.conn.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	outcome := t.write(ctx, writes, "RELEASE attempt")
	if _, refused := errors.AsType[refusal](outcome); refused {
		if _, err := t.conn.Exec(ctx, "ROLLBACK TO attempt; RELEASE attempt"); err != nil {
			return err
		}
	}
	return outcome
}

func (t *postgresTransaction) end(ctx context.Context) {
	if conn := t.conn.Conn(); !conn.IsClosed() && conn.PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails, Release closes the connection
	}
	t.conn.Release()
}

// write sends the writes and the last statement in one pipeline, which only a
// COPY interrupts.
func (t *postgresTransaction) write(ctx context.Context, writes []write, last string) error {
	batch := &pgx.Batch{}
	for _, w := range writes {
		if w.verb != insert || len(w.rows) < copyThreshold {
			batch.Queue(postgresStatements[w.statement], w.arguments()...)
			if w.statement == moveHead {
				batch.Queue(notifySQL, t.origin)
			}
			continue
		}
		if batch.Len() > 0 {
			if err := t.conn.SendBatch(ctx, batch).Close(); err != nil {
				return asRefusal(err)
			}
			batch = &pgx.Batch{}
		}
		query := "COPY " + w.table + " (" + strings.Join(w.columns, ", ") + ") FROM STDIN"
		if _, err := t.conn.Conn().PgConn().CopyFrom(ctx, &copyReader{rows: w.rows}, query); err != nil {
			return asRefusal(err)
		}
	}
	batch.Queue(last)
	return asRefusal(t.conn.SendBatch(ctx, batch).Close())
}

// A heartbeat skips an instance that is being removed, or saved by another
// coordinator, and so can never be part of a deadlock.
const saveHeartbeatsSQL = `UPDATE rollcall_instances SET (seen_at, heard_at) = (
		SELECT greatest(seen_at, at), CASE WHEN heard_at IS NOT NULL THEN greatest(heard_at, at) END
		FROM (SELECT now() - ($1::jsonb -> authority -> backend -> instance_id)::bigint * interval '1 microsecond' AS at) heartbeat)
	WHERE ctid = ANY (ARRAY(
		SELECT ctid FROM rollcall_instances WHERE authority = ANY ($2) AND $1::jsonb -> authority -> backend ? instance_id
		FOR UPDATE SKIP LOCKED))`

func (p *postgres) saveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error {
	ages := map[string]map[string]map[string]int64{}
	for _, h := range heartbeats {
		if ages[h.Authority] == nil {
			ages[h.Authority] = map[string]map[string]int64{}
		}
		if ages[h.Authority][h.Backend] == nil {
			ages[h.Authority][h.Backend] = map[string]int64{}
		}
		ages[h.Authority][h.Backend][h.InstanceID] = h.Age.Microseconds()
	}
	return p.withWriter(ctx, func(conn *pgxpool.Conn) error {
		defer conn.Release()
		_, err := conn.Exec(ctx, saveHeartbeatsSQL, ages, slices.Collect(maps.Keys(ages)))
		return err
	})
}
