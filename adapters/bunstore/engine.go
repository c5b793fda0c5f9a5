package bunstore

import (
	"context"
	"database/sql"
	"io/fs"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	raiseEpochSQL = "UPDATE rollcall_log SET epoch = epoch + 1 RETURNING epoch"
	noAnswer      = "it did not answer in time"
)

// engine is what PostgreSQL and SQLite do differently.
type engine interface {
	// examine describes the server, and fails if it cannot keep our guarantees.
	examine(ctx context.Context) (server, error)
	// exclusively runs migrate while no other process can.
	exclusively(ctx context.Context, migrate func(*bun.DB) error) error
	// checkColumns fails unless Backend.AI's tables have the columns that we use.
	checkColumns(ctx context.Context) error
	// protocols are those that the workers table can hold.
	protocols(ctx context.Context) ([]domain.Protocol, error)
	clock(ctx context.Context) (time.Time, error)

	// begin locks the log and loads the workers.
	begin(ctx context.Context, authorities []string) (transaction, loaded, error)
	saveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error

	// lead takes the leader's lock and raises the epoch, or returns ErrNotLeader.
	// hold keeps the lock until ctx ends or it can no longer be confirmed.
	lead(ctx context.Context) (epoch int64, hold func(context.Context), err error)
	hasLeader(ctx context.Context) (bool, error)
	// signal reaches the other stores' listeners once db commits.
	signal(ctx context.Context, db bun.IConn, signal ports.Signal) error
	listen(ctx context.Context, heard func(ports.Signal)) error

	// explain puts a driver's error in plain words, which hold no secret.
	explain(ctx context.Context, err error) string
	// passing reports whether a retry may end a driver's error.
	passing(err error) bool
	close() error
}

// server is what can be known of a database before any of its tables is read.
type server struct {
	version string
	// absent means a SQLite file that has not been created yet.
	absent bool
}

// transaction is one update, with the log locked. The database's objection to a
// write is a [refusal].
type transaction interface {
	// commit makes the writes and commits.
	commit(ctx context.Context, writes []write) error
	// beCareful readies the transaction for try.
	beCareful(ctx context.Context) error
	// try makes all of the writes or, after a refusal, none.
	try(ctx context.Context, writes []write) error
	// end rolls back, unless the transaction has committed.
	end(ctx context.Context)
}

// loaded is what a transaction starts from.
type loaded struct {
	head  domain.Cursor
	epoch int64
	// now is the database's clock.
	now     time.Time
	workers map[string]*found
}

// refusal is an objection to what was written, rather than a failure to write.
type refusal struct{ cause error }

func (r refusal) Error() string { return r.cause.Error() }

// dialect holds the SQL that differs between the databases.
type dialect struct {
	migrations fs.FS
	isolation  sql.IsolationLevel
	// hasTable is true if there is a table named by the one argument.
	hasTable string
	// jsonList and jsonTuple build a JSON array, of rows and of arguments.
	jsonList, jsonTuple string
	// position finds its second argument in its first; no character is special.
	position string
	// theirCollation follows an authority of ours that is compared with one of the
	// workers table, whose index serves only its own collation.
	theirCollation string
	// eventsOfEach joins each worker r to the events e whose numbers the one
	// argument, a query, selects for it.
	eventsOfEach string
	// walkIndexes makes the transaction's ordered queries follow an index, even
	// while the planner has no statistics. It may be empty.
	walkIndexes string
}

func (d dialect) preferIndexes(ctx context.Context, tx bun.Tx) error {
	if d.walkIndexes == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, d.walkIndexes)
	return err
}
