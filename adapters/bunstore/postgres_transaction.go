package bunstore

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// begin repeats itself once, on a new connection, if the pooled one died while idle.
func (p *postgres) begin(ctx context.Context, pool *bun.DB) (*transaction, error) {
	for retried := false; ; retried = true {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		tx := &transaction{Conn: conn, engine: p, gen: pool.QueryGen()}
		if err = p.waitingForLog(ctx, conn, func() error { return p.lockLog(ctx, tx) }); err == nil {
			return tx, nil
		}
		if tx.end(ctx); retried || ctx.Err() != nil || !connectionTrouble(err) {
			return nil, err
		}
		p.dropIdleConnections()
	}
}

// Once we have the log we wait only briefly for anybody else, well below the second
// after which PostgreSQL would pick Backend.AI as a deadlock's victim. An update's
// statements all go by key, whatever the planner's statistics say.
const updateSettings = "SET LOCAL lock_timeout = '250ms'; SET LOCAL enable_seqscan = off"

// lockLog takes one round trip. The driver returns only the first result of a
// script, so BEGIN comes second; PostgreSQL takes the earlier statement into the
// transaction.
func (p *postgres) lockLog(ctx context.Context, tx *transaction) error {
	q := tx.NewSelect().ColumnExpr("*, clock_timestamp() AS now").TableExpr("(?) l", tx.NewSelect().Model((*logRow)(nil)).For("UPDATE"))
	if p.attach {
		q.ColumnExpr(columnTypesSQL)
	}
	var locked struct {
		logRow
		columnTypes
		Now time.Time
	}
	err := tx.NewRaw("?; BEGIN; "+updateSettings, q).Scan(ctx, &locked)
	if tx.log, tx.now = locked.logRow, locked.Now; err == nil && p.attach {
		return locked.check()
	}
	return err
}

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

// copyFrom inserts a slice of models. With these options COPY reads the SQL
// literals that Bun writes.
func (p *postgres) copyFrom(ctx context.Context, conn bun.Conn, model bun.TableModel) error {
	table := model.Table()
	query := conn.NewRaw(`COPY ? (?) FROM STDIN (FORMAT csv, QUOTE '''', NULL 'NULL')`, table.SQLName, bun.List(columnNames(table))).String()
	rows := &copyReader{gen: p.write.QueryGen(), columns: table.Fields, rows: reflect.ValueOf(model.Value()).Elem()}
	return withPgx(conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, rows, query)
		return err
	})
}

func columnNames(table *schema.Table) (names []bun.Safe) {
	for _, column := range table.Fields {
		names = append(names, column.SQLName)
	}
	return names
}

// copyReader encodes rows as they are asked for, so that the server works on one
// part while we encode the next.
type copyReader struct {
	gen     schema.QueryGen
	columns []*schema.Field
	rows    reflect.Value
	next    int
	pending []byte
}

func (r *copyReader) Read(p []byte) (int, error) {
	for ; r.next < r.rows.Len() && len(r.pending) < len(p); r.next++ {
		for _, column := range r.columns {
			r.pending = append(column.AppendValue(r.gen, r.pending, r.rows.Index(r.next).Elem()), ',')
		}
		r.pending[len(r.pending)-1] = '\n'
	}
	if len(r.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.pending)
	r.pending = append(r.pending[:0], r.pending[n:]...)
	return n, nil
}
