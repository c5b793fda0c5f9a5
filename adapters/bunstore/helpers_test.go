package bunstore

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantError checks an error's words, and whether it says that a retry may help.
func wantError(t testing.TB, err error, passing bool, words string) {
	t.Helper()
	if err == nil || errors.Is(err, domain.ErrUnavailable) != passing || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v; want an error with %q, and ErrUnavailable = %v", err, words, passing)
	}
	if strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("the password is in %q", err)
	}
}

func open(t testing.TB, config Config) *Store {
	t.Helper()
	store, err := Open(config)
	ok(t, err)
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

func prepared(t testing.TB, config Config) *Store {
	t.Helper()
	store := open(t, config)
	ok(t, store.Prepare(t.Context()))
	return store
}

func sqliteFile(t testing.TB) Config {
	return Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "a b#%.db")}
}

// onPostgres runs the cases side by side, each on an empty database of one server.
func onPostgres(t *testing.T, cases map[string]func(*testing.T, pgtest.Database)) {
	t.Parallel()
	server := pgtest.Start(t)
	var running sync.WaitGroup // many cases only wait, so they should not queue as parallel tests do
	for name, run := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, server.NewDatabase(t)) }) })
	}
	running.Wait()
}

// outsider is another program with access to a store's database.
type outsider struct {
	t  testing.TB
	db *sql.DB
}

func newOutsider(t testing.TB, config Config) outsider {
	driver, source := "pgx", config.URL
	if path, isFile := strings.CutPrefix(source, "sqlite:"); isFile {
		driver, source = "sqlite", path
	}
	db, err := sql.Open(driver, source)
	ok(t, err)
	t.Cleanup(func() { db.Close() })
	return outsider{t, db}
}

func (o outsider) exec(query string, args ...any) {
	o.t.Helper()
	_, err := o.db.ExecContext(o.t.Context(), query, args...)
	ok(o.t, err)
}

func instance(authority string) domain.Instance {
	return domain.Instance{Source: domain.SourceRedis, Backend: "redis://127.0.0.1:6379/0", Record: domain.Record{
		InstanceID: "0b9c6f0e-5a54-4f7e-9d53-3f2f4c1d7a10", Authority: authority, Version: "1.0.0",
		Spec: domain.Spec{
			Hostname: authority + ".example.org", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
			PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference},
		},
	}}
}

func reconciling(intent func(authority string) domain.Intent) ports.Decide {
	return func(stored domain.Stored) domain.Outcome {
		return domain.Reconcile(stored, intent(stored.Worker.Authority), domain.Setting{Now: time.Now(), NewID: uuid.New})
	}
}

// joiningAs sees an instance of each worker, as change leaves it.
func joiningAs(change func(*domain.Instance)) ports.Decide {
	return reconciling(func(authority string) domain.Intent {
		seen := instance(authority)
		change(&seen)
		return domain.Intent{Evidence: domain.Evidence{Seen: []domain.Instance{seen}}}
	})
}

var (
	joining   = joiningAs(func(*domain.Instance) {})
	repairing = reconciling(func(string) domain.Intent { return domain.Intent{} })
	leaving   = reconciling(func(authority string) domain.Intent {
		gone := instance(authority)
		return domain.Intent{Evidence: domain.Evidence{Ended: []domain.Ending{{Backend: gone.Backend, InstanceID: gone.InstanceID, Reason: domain.Missing}}}}
	})
)

func names(count int) []string {
	authorities := make([]string, count)
	for i := range authorities {
		authorities[i] = fmt.Sprintf("worker-%06d", i)
	}
	return authorities
}

// mustUpdate fails the test on an error or a refusal.
func mustUpdate(t testing.TB, store ports.Updater, decide ports.Decide, authorities ...string) ports.Commit {
	t.Helper()
	commit, err := store.Update(t.Context(), authorities, decide)
	ok(t, err)
	if len(commit.Refused) > 0 {
		t.Fatalf("refused: %v", commit.Refused)
	}
	return commit
}

func statuses(t testing.TB, store *Store) map[string]domain.Status {
	t.Helper()
	page, err := store.Workers(t.Context(), domain.WorkerQuery{Limit: domain.MaxPageSize})
	ok(t, err)
	byAuthority := map[string]domain.Status{}
	for _, w := range page.Workers {
		byAuthority[w.Authority] = w.Status
	}
	return byAuthority
}

func lead(t testing.TB, store *Store) ports.Leadership {
	t.Helper()
	var leadership ports.Leadership
	adaptertest.Eventually(t, "the leadership", func() bool {
		var err error
		leadership, err = store.Lead(t.Context())
		return err == nil
	})
	return leadership
}

func drifted(t testing.TB, leadership ports.Leadership) []string {
	t.Helper()
	authorities, err := leadership.Drifted(t.Context())
	ok(t, err)
	return authorities
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(adaptertest.Patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

const ourTablesSQL = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'rollcall%'"

// openTransaction holds the locks of its statements until released.
type openTransaction struct{ release func() }

func holding(t testing.TB, d pgtest.Database, statements string) openTransaction {
	t.Helper()
	conn := d.Connect(t)
	exec := func(sql string) {
		_, err := conn.Exec(t.Context(), sql)
		ok(t, err)
	}
	exec("BEGIN; " + statements)
	return openTransaction{func() { exec("ROLLBACK") }}
}

// endSessions terminates the stores' sessions that meet a condition, and reports
// whether there were any.
func endSessions(t testing.TB, d pgtest.Database, condition string) bool {
	t.Helper()
	return d.Text(t, `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'rollcall' AND `+condition) != "0"
}

// listen returns once the store is listening.
func listen(t testing.TB, store *Store) (signals <-chan ports.Signal, ended <-chan error) {
	t.Helper()
	heard, result := make(chan ports.Signal, 100), make(chan error, 1)
	go func() { result <- store.Listen(t.Context(), func(signal ports.Signal) { heard <- signal }) }()
	await(t, "the first signal", heard)
	return heard, result
}

// useEverything runs each kind of statement, on each kind of connection.
func useEverything(t *testing.T, first, second *Store) {
	t.Helper()
	ctx, leadership := t.Context(), lead(t, first)
	signals, _ := listen(t, second)
	if _, err := second.Lead(ctx); !errors.Is(err, ports.ErrNotLeader) {
		t.Errorf("a second Lead: got %v, want ErrNotLeader", err)
	}
	for _, value := range []string{"old", "new"} {
		mustUpdate(t, leadership, joiningAs(func(i *domain.Instance) {
			i.Spec.AppFilters = []domain.AppFilter{{Key: "session.id", Value: value}}
		}), names(copyThreshold)...)
	}
	await(t, "a signal", signals)
	commit, err := second.Update(ctx, []string{"bad"}, joiningAs(func(i *domain.Instance) { i.Spec.Protocol = "GOPHER" }))
	ok(t, err)
	wantError(t, commit.Refused["bad"], false, "gopher")
	ok(t, second.SaveHeartbeats(ctx, []ports.Heartbeat{{InstanceRef: instance(names(1)[0]).Ref()}}))
	mustUpdate(t, leadership, leaving, names(1)...)
	mustUpdate(t, leadership, repairing, drifted(t, leadership)...)
	ok(t, leadership.Remember(ctx, ports.Memo{Report: &domain.Report{}}))
	ok(t, leadership.Prune(ctx, time.Now()))
	_, err = second.Circuits(ctx, []uuid.UUID{uuid.New()})
	ok(t, err)
	equal(t, "status", statuses(t, second)[names(1)[0]], domain.Lost)
	leadership.Resign()
	lead(t, second)
}
