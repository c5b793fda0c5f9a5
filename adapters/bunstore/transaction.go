package bunstore

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"time"

	"github.com/uptrace/bun"
	bundialect "github.com/uptrace/bun/dialect"
	"github.com/uptrace/bun/schema"
)

const (
	// copyThreshold is the number of new rows from which COPY repays its round trip.
	copyThreshold = 64
	// bulkRows bounds one UPDATE, since a longer list of VALUES costs more for each row.
	bulkRows = 100
	// maxScript is the size in bytes at which a script is sent without waiting for the rest.
	maxScript = 64 << 10
)

// statements are writes in the order in which they must run. The repositories
// return them instead of running them, so that an update's writes and its COMMIT
// share one round trip while the log is locked.
type statements []schema.QueryAppender

// insert, change and remove each pick the form that suits the number of rows.

// bulkInsert is an INSERT that PostgreSQL gets as a COPY of the same models.
type bulkInsert struct{ *bun.InsertQuery }

func insert[Model any](db bun.IDB, rows []*Model) statements {
	if len(rows) == 0 {
		return nil
	}
	q := db.NewInsert().Model(&rows).Returning("NULL")
	if len(rows) >= copyThreshold {
		return statements{bulkInsert{q}}
	}
	return statements{q}
}

func change[Model any](db bun.IDB, rows []*Model) (writes statements) {
	if len(rows) == 1 {
		return statements{db.NewUpdate().Model(rows[0]).WherePK().Returning("NULL")}
	}
	for chunk := range slices.Chunk(rows, bulkRows) {
		if db.Dialect().Name() == bundialect.PG {
			writes = append(writes, bulkUpdate[Model](chunk))
		} else {
			writes = append(writes, db.NewUpdate().Model(&chunk).Bulk())
		}
	}
	return writes
}

func remove[Model any](db bun.IDB, rows []*Model) statements {
	switch len(rows) {
	case 0:
		return nil
	case 1:
		return statements{db.NewDelete().Model(rows[0]).WherePK()}
	}
	// WherePK lists composite keys in a form that PostgreSQL turns into nested ORs.
	return statements{db.NewDelete().Model((*Model)(nil)).With("gone", db.NewValues(&rows)).Where("(?PKs) IN (SELECT ?PKs FROM gone)")}
}

// transaction is one update, with the log locked. It is on a plain connection,
// since BEGIN and COMMIT travel with other statements.
type transaction struct {
	bun.Conn
	engine engine
	gen    schema.QueryGen
	log    logRow
	// workers are those of the update's authorities that some table has.
	workers []*joinedRows
	// now is the database's clock.
	now       time.Time
	committed bool
}

// refusal is an objection to what was written, rather than a failure to write.
type refusal struct{ cause error }

func (r refusal) Error() string { return r.cause.Error() }

// run sends the statements and then last as one script, unless that grows long or has a COPY.
func (t *transaction) run(ctx context.Context, writes statements, last string) (err error) {
	var script []byte
	send := func() error {
		if err := ctx.Err(); err != nil || len(script) == 0 {
			return err
		}
		_, err := t.Conn.Conn.ExecContext(ctx, string(script)) // not Bun's, to which a question mark is special
		script = script[:0]
		return err
	}
	_, canCopy := t.engine.(*postgres)
	for _, write := range writes {
		if bulk, ok := write.(bulkInsert); ok && canCopy {
			if err = send(); err == nil {
				err = t.copyFrom(ctx, bulk.InsertQuery)
			}
		} else {
			script, err = write.AppendQuery(t.gen, script)
			if script = append(script, ';'); err == nil && len(script) > maxScript {
				err = send()
			}
		}
		if err != nil {
			return t.engine.asRefusal(err)
		}
	}
	script = append(script, last...)
	return t.engine.asRefusal(send())
}

func (t *transaction) commit(ctx context.Context, writes statements) error {
	err := t.run(ctx, writes, "COMMIT")
	t.committed = err == nil
	return err
}

// try makes all of the writes or, after a refusal, none.
func (t *transaction) try(ctx context.Context, writes statements) error {
	outcome := t.run(ctx, append(statements{bun.Safe("SAVEPOINT attempt")}, writes...), "RELEASE attempt")
	if _, refused := errors.AsType[refusal](outcome); refused {
		if _, err := t.ExecContext(ctx, "ROLLBACK TO attempt; RELEASE attempt"); err != nil {
			return err
		}
	}
	return outcome
}

// end rolls back, unless the transaction has committed, and releases the connection.
func (t *transaction) end(ctx context.Context) {
	if !t.committed {
		if _, err := t.ExecContext(ctx, "ROLLBACK"); err != nil {
			discard(t.Conn)
		}
	}
	_ = t.Close() // fails only if it has been discarded
}

// discard closes a connection instead of returning it to its pool, which frees its locks.
func discard(conn bun.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
