package chaos

import (
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	alive = "ALIVE"
	lost  = "LOST"
)

// record is all that the guarantees are checked against.
type record struct {
	// diedAt is the truth: every worker that ran, with a zero time if it still does.
	diedAt map[string]time.Time
	// before and after are the workers table, by authority.
	before, after map[string]row
	log           []entry
	streams       []stream
	symptoms      []symptom

	// endedAt is the end of the fault, and readAt the time of after and log.
	endedAt, readAt time.Time
	// A limit of zero is none.
	lossLimit, takeover, takeoverLimit time.Duration
}

type row struct{ id, status string }

type event struct {
	seq       int64
	authority string
	row
}

// entry is an event as the database has it.
type entry struct {
	event
	previous, reason string
	at               time.Time
}

// stream is what one subscriber saw after the event at which it began.
type stream struct {
	subscriber string
	after      int64
	events     []event
}

// symptom is what discoveryStatus should have said during the fault, or after it.
type symptom struct {
	want  string
	shown bool
}

// readDatabase takes the table and the log from one snapshot, and not through
// the coordinator that is on trial.
func (r *rig) readDatabase() (table map[string]row, log []entry) {
	ctx := r.t.Context()
	tx, err := r.postgres.Connect(r.t).BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	must(r.t, err)
	each := func(query string, into []any, do func()) {
		rows, err := tx.Query(ctx, query)
		must(r.t, err)
		_, err = pgx.ForEachRow(rows, into, func() error { do(); return nil })
		must(r.t, err)
	}
	var e entry
	table = map[string]row{}
	each("SELECT authority, id::text, status FROM workers", []any{&e.authority, &e.id, &e.status}, func() { table[e.authority] = e.row })
	each("SELECT seq, authority, worker_id::text, from_status, to_status, reason, at FROM rollcall_events ORDER BY seq",
		[]any{&e.seq, &e.authority, &e.id, &e.previous, &e.status, &e.reason, &e.at}, func() { log = append(log, e) })
	must(r.t, tx.Commit(ctx))
	return table, log
}
