package bunstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	sqlitedriver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/migrations"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	sqliteReaders = 4
	sqliteNoOp    = "SELECT 1"
	// lockPatience outlasts the moment for which Inspect takes the file's lock.
	lockPatience = 500 * time.Millisecond
)

var sqliteDialect = &dialect{
	migrations:      migrations.SQLite,
	readOnly:        "false",
	hasTable:        "EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?)",
	jsonList:        "json_group_array",
	jsonObject:      "json_object",
	jsonDocument:    "r.document",
	position:        "instr",
	eventsOfEach:    "rollcall_workers r CROSS JOIN rollcall_events e ON e.seq IN (?)",
	rowVersions:     "SELECT hex(randomblob(16))", // SQLite keeps none, so the rows are always compared
	rowIsBusy:       "false",
	beforeIsolating: sqliteNoOp,
}

// sqlite is a file that one coordinator has to itself. So its clock is ours,
// and there is nobody to signal.
type sqlite struct {
	path string
	pools
	leading atomic.Bool

	mu   sync.Mutex // guards lock, and migration
	lock *flock.Flock
}

func openSQLite(path string) (*sqlite, error) {
	if path == "" || path == ":memory:" {
		return nil, badURL("names no file", "use sqlite:PATH, such as sqlite:rollcall.db")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, badURL("has a path that cannot be resolved: "+err.Error(), "use an absolute path")
	}
	open := func(connections int, options string) *bun.DB {
		source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&" + options}
		db, openErr := sql.Open("sqlite", source.String())
		if err = cmp.Or(err, openErr); err != nil {
			return nil
		}
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return bun.NewDB(db, sqlitedialect.New())
	}
	const readOnly = "mode=rw&_pragma=query_only(1)"
	// One connection queues the writes, and the others read beside it.
	write := open(1, "_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(1)")
	all := pools{read: open(sqliteReaders, readOnly), own: open(1, readOnly), write: write, lead: open(sqliteReaders, readOnly), leadWrite: write}
	return &sqlite{path: path, pools: all}, err
}

func (l *sqlite) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.pools.close()
	if l.lock != nil {
		err = errors.Join(err, l.lock.Close())
	}
	return err
}

func (l *sqlite) examine(context.Context) (server, error) {
	if _, err := os.Stat(filepath.Dir(l.path)); err != nil {
		return server{}, unfitError(fmt.Sprintf("cannot use the directory of the SQLite file: %v: create it, or name another file", err))
	}
	info, err := os.Stat(l.path)
	if err == nil && info.IsDir() {
		return server{}, unfitError(l.path + " is a directory: name a file in it, such as rollcall.db")
	}
	return server{version: "SQLite " + sqlite3.SQLITE_VERSION, absent: errors.Is(err, fs.ErrNotExist)}, nil
}

// lockPath is the same through every symbolic link to the file.
func (l *sqlite) lockPath() string {
	if target, err := filepath.EvalSymlinks(l.path); err == nil {
		return target + ".lock"
	}
	return l.path + ".lock"
}

// exclusively keeps the lock until close.
func (l *sqlite) exclusively(ctx context.Context, migrate func(*bun.DB) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock == nil {
		patience, cancel := context.WithTimeout(ctx, lockPatience)
		defer cancel()
		lock := flock.New(l.lockPath())
		locked, err := lock.TryLock()
		if !locked && err == nil {
			locked, err = lock.TryLockContext(patience, lockPatience/10)
		}
		if !locked && ctx.Err() == nil && patience.Err() != nil {
			return unfitError("another coordinator is using " + l.path + ": stop it, or use PostgreSQL to run several")
		}
		if !locked {
			return err
		}
		l.lock = lock
	}
	return migrate(l.write)
}

func (l *sqlite) hasLeader(context.Context) (bool, error) {
	lock := flock.New(l.lockPath(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

func (l *sqlite) begin(ctx context.Context, pool *bun.DB, authorities []string) (*transaction, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	tx := &transaction{Conn: conn, engine: l, gen: pool.QueryGen()}
	if _, err = conn.ExecContext(ctx, "BEGIN IMMEDIATE"); err == nil {
		tx.log, err = readLog(ctx, conn)
	}
	if err == nil && len(authorities) > 0 {
		names := make([]struct{ Authority string }, len(authorities))
		for i, authority := range authorities {
			names[i].Authority = authority
		}
		err = workerRepository{conn, sqliteDialect}.selectForUpdate(&tx.workers, conn.NewValues(&names)).Scan(ctx)
	}
	if tx.now = time.Now(); err != nil {
		tx.end(ctx)
	}
	return tx, err
}

func (l *sqlite) elect(ctx context.Context) (int64, func(context.Context), error) {
	if !l.leading.CompareAndSwap(false, true) {
		return 0, nil, ports.ErrNotLeader
	}
	epoch, err := raiseEpoch(ctx, l.write)
	if err != nil {
		l.leading.Store(false)
		return 0, nil, err
	}
	return epoch, func(ctx context.Context) {
		<-ctx.Done()
		l.leading.Store(false)
	}, nil
}

func (*sqlite) listen(ctx context.Context, heard func(ports.Signal)) error {
	heard(ports.Signal{})
	<-ctx.Done()
	return ctx.Err()
}

func (*sqlite) notify(db bun.IDB, _ ports.Signal) *bun.RawQuery   { return db.NewRaw(sqliteNoOp) }
func (*sqlite) checkColumns(context.Context) error                { return nil }
func (*sqlite) clock(context.Context, bun.IDB) (time.Time, error) { return time.Now().UTC(), nil }

func (*sqlite) protocols(context.Context, bun.IDB) ([]domain.Protocol, error) {
	return allProtocols(), nil
}

func (*sqlite) asRefusal(err error) error {
	if sqliteCode(err) == sqlite3.SQLITE_CONSTRAINT {
		return refusal{fmt.Errorf("the database refused the row: %w", err)}
	}
	return err
}

func (*sqlite) explain(_ context.Context, err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return noAnswer
	}
	return err.Error()
}

func (*sqlite) temporary(err error) bool { return sqliteCode(err) == sqlite3.SQLITE_BUSY }

// sqliteCode is the primary result code; zero for an error that is not SQLite's.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlitedriver.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// A file has no server that could change.

func (*sqlite) generation() int64 { return 0 }

func (*sqlite) retire() {}
