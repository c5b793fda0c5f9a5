package bunstore

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func TestCostOnPostgres(t *testing.T) {
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"one change takes two round trips":                    twoRoundTrips,
		"plans made for empty tables read no row in excess":   plansOutliveGrowth,
		"a page takes as many statements at any size":         constantStatements,
		"rows are compared only after a write, but after any": comparesAfterWrites,
	})
}

// countingConn counts the messages that wait for an answer.
type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func twoRoundTrips(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromModels)
	var writes atomic.Int64
	p := store.engine.(*postgres)
	config := p.config()
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		return countingConn{conn, &writes}, err
	}
	// On a slow machine the pool would ping a connection that has been idle for a second.
	neverPing := stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false })
	store.write = bun.NewDB(stdlib.OpenDB(*config, neverPing), pgdialect.New())
	defer store.write.Close()

	for _, authority := range []string{"prepares the statements", "counted"} {
		writes.Store(0)
		mustUpdate(t, store, joining, authority)
		mustUpdate(t, store, leaving, authority)
	}
	equal(t, "round trips of two changes", writes.Load(), int64(4))
}

func plansOutliveGrowth(t *testing.T, d pgtest.Database) {
	store := prepared(t, Config{URL: d.URL()})
	writers := store.write // used in turn, so it has one connection
	rowsRead := func(authority string) int {
		total := func() (rows int) {
			_, err := writers.ExecContext(t.Context(), "SELECT pg_stat_force_next_flush()")
			ok(t, err)
			ok(t, writers.QueryRowContext(t.Context(), `SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) +
				(SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`).Scan(&rows))
			return rows
		}
		before := total()
		mustUpdate(t, store, joiningAs(func(i *domain.Instance) { i.Spec.AppFilters = []domain.AppFilter{{Key: "k"}} }), authority)
		mustUpdate(t, store, joining, authority)
		ok(t, store.SaveHeartbeats(t.Context(), []ports.Heartbeat{{InstanceRef: instance(authority).Ref()}}))
		mustUpdate(t, store, leaving, authority)
		return total() - before
	}
	d.Exec(t, "VACUUM ANALYZE workers, worker_app_filters, rollcall_workers, rollcall_instances")
	rowsRead("first")
	const fleet = 500
	mustUpdate(t, store, joiningAs(func(i *domain.Instance) { i.Spec.AppFilters = []domain.AppFilter{{Key: "k"}} }), names(fleet)...)
	if rows := rowsRead("last"); rows == 0 || rows >= fleet {
		t.Errorf("the changes of one worker in %d read %d rows", fleet, rows)
	}
}

type statementCounter struct{ atomic.Int64 }

func (c *statementCounter) BeforeQuery(ctx context.Context, _ *bun.QueryEvent) context.Context {
	c.Add(1)
	return ctx
}

func (*statementCounter) AfterQuery(context.Context, *bun.QueryEvent) {}

func constantStatements(t *testing.T, d pgtest.Database) {
	store := prepared(t, Config{URL: d.URL()})
	mustUpdate(t, store, joining, names(100)...)
	var counter statementCounter
	store.read = store.read.WithQueryHook(&counter)
	for _, size := range []int{1, 100} {
		counter.Store(0)
		readFullPage(t, store, domain.WorkerQuery{Limit: size})
		equal(t, "statements of three queries, with their BEGIN and COMMIT", counter.Load(), int64(13))
	}
}

func comparesAfterWrites(t *testing.T, d pgtest.Database) {
	store := prepared(t, Config{URL: d.URL()})
	leadership := lead(t, store)
	mustUpdate(t, store, joiningAs(func(i *domain.Instance) { i.Spec.AppFilters = []domain.AppFilter{{Key: "k"}} }), "a")
	var counter statementCounter
	store.lead = store.lead.WithQueryHook(&counter)
	statements := func(want ...string) int64 {
		counter.Store(0)
		equal(t, "drifted", drifted(t, leadership), want)
		return counter.Load()
	}
	for _, write := range []string{"UPDATE workers SET nodes = 7", "DELETE FROM worker_app_filters", "UPDATE rollcall_workers SET imprint = ''"} {
		comparing := statements()
		equal(t, "statements when nothing was written", statements(), comparing-1)
		d.Exec(t, write)
		statements("a")
		mustUpdate(t, store, repairing, "a")
	}
}

// readFullPage reads what a page with all of its fields takes.
func readFullPage(t testing.TB, store *Store, query domain.WorkerQuery) {
	page, err := store.Workers(t.Context(), query)
	ok(t, err)
	var authorities []string
	for _, w := range page.Workers {
		authorities = append(authorities, w.Authority)
	}
	_, err = store.Overlaps(t.Context(), authorities, 10)
	ok(t, err)
	latest, err := store.LatestEvents(t.Context(), domain.EventFilter{Authorities: authorities}, 1)
	ok(t, err)
	if len(page.Workers) != query.Limit || len(latest) != query.Limit {
		t.Fatalf("got %d workers and the events of %d, want %d", len(page.Workers), len(latest), query.Limit)
	}
}
