package bunstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/appproxy-discovery/rollcall/ports"
)

var sqliteLoad = sqliteDialect.loadQuery("(SELECT value AS authority FROM json_each(?)) n")

// sqliteTransaction writes row by row, which costs no round trips here.
type sqliteTransaction struct{ tx *sql.Tx }

func (l *sqlite) begin(ctx context.Context, authorities []string) (transaction, loaded, error) {
	tx, err := l.writer.DB.BeginTx(ctx, nil)
	if err != nil {
		return nil, loaded{}, err
	}
	t := sqliteTransaction{tx}
	state, err := t.load(ctx, authorities)
	if err != nil {
		t.end(ctx)
	}
	return t, state, err
}

func (t sqliteTransaction) load(ctx context.Context, authorities []string) (loaded, error) {
	state := loaded{now: time.Now()}
	err := t.tx.QueryRowContext(ctx, "SELECT name, head, epoch FROM rollcall_log").Scan(&state.head.Log, &state.head.Seq, &state.epoch)
	if err != nil {
		return state, err
	}
	names, err := json.Marshal(authorities)
	if err != nil {
		return state, err
	}
	state.workers, err = fetch(ctx, t.tx, scanFound, sqliteLoad, string(names))
	return state, err
}

func (t sqliteTransaction) commit(ctx context.Context, writes []write) error {
	if err := t.write(ctx, writes); err != nil {
		return err
	}
	return t.tx.Commit()
}

func (sqliteTransaction) beCareful(context.Context) error { return nil }

func (t sqliteTransaction) try(ctx context.Context, writes []write) error {
	if _, err := t.tx.ExecContext(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	finish := "RELEASE attempt"
	outcome := t.write(ctx, writes)
	if outcome != nil {
		finish = "ROLLBACK TO attempt; " + finish
	}
	if _, err := t.tx.ExecContext(ctx, finish); err != nil {
		return err
	}
	return outcome
}

func (t sqliteTransaction) end(context.Context) {
	_ = t.tx.Rollback() // fails only if the transaction has ended already
}

func (t sqliteTransaction) write(ctx context.Context, writes []write) error {
	for _, w := range writes {
		err := t.execEach(ctx, w.sqlite(), w.rows)
		if sqliteCode(err) == sqlite3.SQLITE_CONSTRAINT {
			return refusal{fmt.Errorf("the database refused the row: %w", err)}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t sqliteTransaction) execEach(ctx context.Context, query string, rows [][]any) error {
	prepared, err := t.tx.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer prepared.Close()
	// The driver starts a goroutine for each call that can be cancelled. The
	// transaction still ends with ctx.
	ctx = context.WithoutCancel(ctx)
	for _, row := range rows {
		for i, value := range row {
			if at, ok := value.(time.Time); ok {
				row[i] = at.UTC().Format(timeLayout)
			}
		}
		if _, err := prepared.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}

func (s *statement) sqlite() string {
	pairs := make([]string, len(s.columns))
	for i, column := range s.columns {
		pairs[i] = fmt.Sprintf("%s = ?%d", column, i+1)
	}
	where := " WHERE " + strings.Join(pairs[:s.keys], " AND ")
	switch s.verb {
	case insert:
		return "INSERT INTO " + s.table + " (" + strings.Join(s.columns, ", ") + ") VALUES (?" + strings.Repeat(", ?", len(s.columns)-1) + ")"
	case update:
		return "UPDATE " + s.table + " SET " + strings.Join(pairs[s.keys:], ", ") + where
	default:
		return "DELETE FROM " + s.table + where
	}
}

func (l *sqlite) saveHeartbeats(ctx context.Context, heartbeats []ports.Heartbeat) error {
	now := time.Now()
	rows := make([][]any, len(heartbeats))
	for i, h := range heartbeats {
		rows[i] = []any{h.Authority, h.Backend, h.InstanceID, now.Add(-h.Age)}
	}
	tx, err := l.writer.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	t := sqliteTransaction{tx}
	defer t.end(ctx)
	// SQLite's max is NULL if either side is, so heard_at stays for direct instances alone.
	err = t.execEach(ctx, `UPDATE rollcall_instances SET seen_at = max(coalesce(seen_at, ''), ?4), heard_at = max(heard_at, ?4)
		WHERE authority = ?1 AND backend = ?2 AND instance_id = ?3`, rows)
	if err != nil {
		return err
	}
	return tx.Commit()
}
