package bunstore

import (
	"cmp"
	"context"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

const (
	// The lock timeout for the rest of the transaction is well below the second after
	// which PostgreSQL would abort Backend.AI's transaction to break a deadlock. The
	// planner's settings make the prepared load use indexes, even if the tables were
	// empty when it was planned.
	lockLogSQL = `SELECT name, head, epoch, clock_timestamp(), set_config('lock_timeout', '250ms', true),
			set_config('plan_cache_mode', 'force_generic_plan', true),
			(SELECT count(set_config('enable_' || plan, 'off', true)) FROM unnest('{seqscan,hashjoin,mergejoin,material}'::text[]) plan)
		FROM (SELECT name, head, epoch FROM rollcall_log FOR UPDATE) log`
	authoritiesSQL = "SELECT unnest($1::text[]) AS authority"
)

// begin repeats itself once, on a new connection, if the pooled one has died or
// its prepared statements no longer fit the tables.
func (p *postgres) begin(ctx context.Context, pool *bun.DB, authorities []string) (*transaction, error) {
	for retried := false; ; retried = true {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		tx := &transaction{Conn: conn, engine: p, gen: pool.QueryGen()}
		err = p.waitingForLog(ctx, conn, func() error {
			return withPgx(conn, func(conn *pgx.Conn) error { return p.lockAndLoad(ctx, conn, tx, authorities) })
		})
		if err == nil {
			return tx, nil
		}
		if discard(conn); retried || ctx.Err() != nil || !connectionTrouble(err) && !schemaTrouble(err) {
			return nil, err
		}
		p.dropIdleConnections()
	}
}

// lockAndLoad sends prepared statements in one pipeline, which Bun cannot. With a
// round trip and a new plan for each, a change took 1.8 times as long.
func (p *postgres) lockAndLoad(ctx context.Context, conn *pgx.Conn, tx *transaction, authorities []string) error {
	var batch pgx.Batch
	waiting := false
	batch.Queue("BEGIN").Exec(func(pgconn.CommandTag) error { waiting = true; return nil })
	batch.Queue(lockLogSQL).QueryRow(func(row pgx.Row) error {
		err := row.Scan(&tx.log.Name, &tx.log.Head, &tx.log.Epoch, &tx.now, nil, nil, nil)
		waiting = err != nil
		return err
	})
	batch.Queue(p.loadSQL, authorities).Query(func(rows pgx.Rows) (err error) {
		tx.workers, err = pgx.CollectRows(rows, scanModel[joinedRows])
		return err
	})
	if p.attach {
		batch.Queue(columnTypesSQL).Query(func(rows pgx.Rows) error {
			types, err := pgx.CollectOneRow(rows, scanModel[columnTypes])
			if err != nil {
				return err
			}
			return types.check()
		})
	}
	for _, query := range batch.QueuedQueries {
		if _, err := conn.Prepare(ctx, query.SQL, query.SQL); err != nil { // asks the server only once
			return tableError(err)
		}
	}
	err := conn.SendBatch(ctx, &batch).Close()
	if waiting && sqlState(err) == lockNotAvailable {
		_, rollbackErr := conn.Exec(ctx, "ROLLBACK")
		return cmp.Or(rollbackErr, err)
	}
	return tableError(err)
}

// scanModel has Bun fill a model from a row that pgx has read.
func scanModel[Model any](row pgx.CollectableRow) (*Model, error) {
	model := new(Model)
	table, columns := tables.Get(reflect.TypeFor[Model]()), row.FieldDescriptions()
	fields := make([]any, len(columns))
	for i, column := range columns {
		fields[i] = fieldScanner{table.FieldMap[column.Name], reflect.ValueOf(model).Elem()}
	}
	return model, row.Scan(fields...)
}

type fieldScanner struct {
	field *schema.Field
	model reflect.Value
}

func (s fieldScanner) Scan(value any) error { return s.field.ScanValue(s.model, value) }

// evictSQL ends our own sessions that hold the log's row and have stopped in the
// middle of sending or receiving, where no timeout of PostgreSQL's applies.
const evictSQL = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
		AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval ` + frozenAfter + `
		AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'rollcall_log'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock'))`

// waitingForLog repeats lock for as long as somebody else has the log's row.
func (p *postgres) waitingForLog(ctx context.Context, conn bun.Conn, lock func() error) error {
	for {
		if err := lock(); sqlState(err) != lockNotAvailable {
			return err
		}
		var evicted int
		if err := conn.NewRaw(evictSQL).Scan(ctx, &evicted); err != nil {
			return err
		}
		if evicted > 0 {
			p.log.WarnContext(ctx, "ended the transaction of a frozen coordinator")
		}
	}
}
