package bunstore

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const noAnswer = "it did not answer in time"

// pools are separate so that no reader can delay a change.
type pools struct {
	// read serves the API's queries, and own the same queries when a coordinator makes them for itself.
	read, own *bun.DB
	// write serves registrations, heartbeats and operators' changes.
	write *bun.DB
	// lead serves the election, the leader's reads and the short look-ups that every
	// coordinator depends on. leadWrite serves the leader's writes. It is lead on
	// PostgreSQL, and write on SQLite, which has one writer at a time.
	lead, leadWrite *bun.DB
}

func (p pools) reader(ctx context.Context) *bun.DB {
	if ports.IsOwnWork(ctx) {
		return p.own
	}
	return p.read
}

func (p pools) close() error {
	return errors.Join(p.read.Close(), p.own.Close(), p.lead.Close(), p.write.Close())
}

// engine is what PostgreSQL and SQLite do differently.
type engine interface {
	// examine describes the server, and fails if it cannot keep our guarantees.
	examine(ctx context.Context) (server, error)
	// exclusively runs migrate while no other process can.
	exclusively(ctx context.Context, migrate func(*bun.DB) error) error
	// checkColumns fails unless Backend.AI's tables have the columns that we use.
	checkColumns(ctx context.Context) error
	// protocols are those that the workers table can hold.
	protocols(ctx context.Context, db bun.IDB) ([]domain.Protocol, error)
	clock(ctx context.Context, db bun.IDB) (time.Time, error)

	// begin locks the log and loads the workers, on a connection of pool.
	begin(ctx context.Context, pool *bun.DB, authorities []string) (*transaction, error)
	// elect takes the leader's lock and raises the epoch, or returns ErrNotLeader.
	// hold keeps the lock until ctx ends or it can no longer be confirmed.
	elect(ctx context.Context) (epoch int64, hold func(context.Context), err error)
	hasLeader(ctx context.Context) (bool, error)
	// notify is a statement that reaches the other coordinators' listeners once it commits.
	notify(db bun.IDB, signal ports.Signal) *bun.RawQuery
	listen(ctx context.Context, heard func(ports.Signal)) error

	// retire has all connections replaced. generation rises then, and when the server changes.
	retire()
	generation() int64

	// asRefusal wraps a write's error in a [refusal] if one worker's values may have caused it.
	asRefusal(err error) error
	// explain puts a driver's error in plain words, which hold no secret.
	explain(ctx context.Context, err error) string
	// temporary reports whether a retry may end a driver's error.
	temporary(err error) bool
	close() error
}

// server is what can be known of a database before any of its tables is read.
type server struct {
	version string
	// absent means a SQLite file that has not been created yet.
	absent bool
}

// dialect holds the SQL that differs between the databases.
type dialect struct {
	migrations fs.FS
	isolation  sql.IsolationLevel
	// readOnly is true if the session cannot write.
	readOnly string
	// hasTable is true if there is a table named by the one argument.
	hasTable string
	// jsonList aggregates rows, jsonObject pairs its arguments, and jsonDocument is
	// r.document as JSON.
	jsonList, jsonObject, jsonDocument string
	// position finds its second argument in its first; no character is special.
	position string
	// theirCollation follows an authority of ours that is compared with one of the
	// workers table, whose index serves only its own collation.
	theirCollation string
	// eventsOfEach joins each worker r to the events e whose numbers the one
	// argument, a query, selects for it.
	eventsOfEach string
	// rowIsBusy locks the workers row w, and is true if it cannot.
	rowIsBusy string
	// rowVersions selects a text that differs after any write to the tables that can drift apart.
	rowVersions string
	// skipLocked ends a query that locks the rows which nobody else has.
	skipLocked string
	// beforeIsolating readies a transaction for writes that are tried one by one.
	beforeIsolating string
	// walkIndexes makes the transaction's ordered queries follow an index, even
	// while the planner has no statistics. It may be empty.
	walkIndexes string
}

func (d *dialect) preferIndexes(ctx context.Context, tx bun.Tx) error {
	if d.walkIndexes == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, d.walkIndexes)
	return err
}
