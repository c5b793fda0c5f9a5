package bunstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// refusesAlone has a hundred workers join, of which the database is set up to
// object to two, and one holds text that no column can.
func refusesAlone(t *testing.T, config Config, objection, words string) {
	store, authorities := prepared(t, config), names(100)
	newOutsider(t, config).exec(objection)
	commit, err := store.Update(t.Context(), authorities, joiningAs(func(i *domain.Instance) {
		switch i.Authority {
		case authorities[7], authorities[99]:
			i.Spec.APIPort = 13
		case authorities[50]:
			i.Spec.Hostname = "nul\x00"
		}
	}))
	ok(t, err)
	equal(t, "refused", slices.Sorted(maps.Keys(commit.Refused)), []string{authorities[7], authorities[50], authorities[99]})
	wantError(t, commit.Refused[authorities[7]], false, words)
	wantError(t, commit.Refused[authorities[50]], false, "hostname: holds a NUL")

	log, err := store.Events(t.Context(), domain.EventQuery{Limit: 100})
	ok(t, err)
	equal(t, "workers, changes and head", []int{len(statuses(t, store)), len(commit.Changes), int(log.Span.Head.Seq)}, []int{97, 97, 97})
	for i, change := range commit.Changes {
		equal(t, "event", log.Events[i], change.Event)
	}
	equal(t, "drifted", drifted(t, lead(t, store)), []string(nil))
}

// undoesEarlierParts has an update fail after, and then within, a part that is already written.
func undoesEarlierParts(t *testing.T, d pgtest.Database) {
	store, authorities := prepared(t, Config{URL: d.URL()}), names(2*partSize+2)
	d.Exec(t, "ALTER TABLE workers ADD CONSTRAINT lucky CHECK (api_port <> 13)")
	spoiling := func(n int, spoil func(*domain.Instance)) ports.Decide {
		return joiningAs(func(i *domain.Instance) {
			if i.Authority == authorities[n] {
				spoil(i)
			}
		})
	}
	rows := func() string {
		return d.Text(t, "SELECT concat_ws(' ', (SELECT count(*) FROM workers), (SELECT count(*) FROM rollcall_events))")
	}

	commit, err := store.UpdateAll(t.Context(), authorities, spoiling(2*partSize, func(i *domain.Instance) { i.Spec.Hostname = "nul\x00" }))
	ok(t, err)
	equal(t, "refusals, and rows and events", []any{len(commit.Refused), rows()}, []any{1, "0 0"})

	commit, err = store.Update(t.Context(), authorities, spoiling(partSize, func(i *domain.Instance) { i.Spec.APIPort = 13 }))
	ok(t, err)
	equal(t, "refused", slices.Collect(maps.Keys(commit.Refused)), []string{authorities[partSize]})
	equal(t, "rows and events", rows(), fmt.Sprint(2*partSize+1, 2*partSize+1))
}

// repairsFilters edits, then deletes, a filter row of ours.
func repairsFilters(t *testing.T, config Config) {
	store, want := prepared(t, config), []domain.AppFilter{{Key: "session.id", Value: "1"}}
	leadership := lead(t, store)
	mustUpdate(t, store, joiningAs(func(i *domain.Instance) { i.Spec.AppFilters = want }), "a")
	for _, tampering := range []string{"UPDATE worker_app_filters SET property_value = '2'", "DELETE FROM worker_app_filters"} {
		newOutsider(t, config).exec(tampering)
		equal(t, "drifted", drifted(t, leadership), []string{"a"})
		mustUpdate(t, store, repairing, "a")
		equal(t, "still drifted", drifted(t, leadership), []string(nil))
		mustUpdate(t, store, func(stored domain.Stored) domain.Outcome {
			equal(t, "filter rows", slices.Concat(stored.Row.Spec.AppFilters, stored.Worker.OtherFilters), want)
			return domain.Outcome{}
		}, "a")
	}
}

// fencesByEpoch deposes a leader that still has its lock, and knows nothing.
func fencesByEpoch(t *testing.T, config Config) {
	ctx, store := t.Context(), prepared(t, config)
	leadership := lead(t, store)
	mustUpdate(t, leadership, joining, "a")
	before, err := store.Board(ctx)
	ok(t, err)
	newOutsider(t, config).exec("UPDATE rollcall_log SET epoch = epoch + 1")

	_, updateErr := leadership.Update(ctx, []string{"a"}, leaving)
	for method, err := range map[string]error{
		"Update":            updateErr,
		"Remember":          leadership.Remember(ctx, ports.Memo{Progress: map[string]domain.Cursor{"sink": before.Span.Head}}),
		"Remember a report": leadership.Remember(ctx, ports.Memo{Report: &domain.Report{}}),
		"Pulse":             leadership.Pulse(ctx, nil),
		"Prune":             leadership.Prune(ctx, time.Now().Add(time.Hour)),
	} {
		if !errors.Is(err, ports.ErrNotLeader) {
			t.Errorf("%s: got %v, want ErrNotLeader", method, err)
		}
	}
	after, err := store.Board(ctx)
	ok(t, err)
	equal(t, "board", after, before)
	leaderState, err := leadership.Inherit(ctx)
	ok(t, err)
	equal(t, "progress", len(leaderState.Progress), 0)
}

// survivesCancellation gives up on an update once it has the log.
func survivesCancellation(t *testing.T, config Config) {
	store := prepared(t, config)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := store.Update(ctx, []string{"a"}, joiningAs(func(*domain.Instance) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	mustUpdate(t, store, joining, "b")
	equal(t, "workers", statuses(t, store), map[string]domain.Status{"b": domain.Alive})
}

func TestUpdateOnSQLite(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(*testing.T, Config){
		"a trigger refuses rows alone": func(t *testing.T, config Config) {
			refusesAlone(t, config, "CREATE TRIGGER picky BEFORE INSERT ON workers WHEN new.api_port = 13 BEGIN SELECT raise(ABORT, 'unlucky'); END", "unlucky")
		},
		"our filters are repaired":     repairsFilters,
		"the epoch fences":             fencesByEpoch,
		"cancellation commits nothing": survivesCancellation,
	} {
		t.Run(name, func(t *testing.T) { run(t, sqliteFile(t)) })
	}
}

func TestUpdateOnPostgres(t *testing.T) {
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"a constraint refuses rows alone": func(t *testing.T, d pgtest.Database) {
			refusesAlone(t, Config{URL: d.URL()}, "ALTER TABLE workers ADD CONSTRAINT lucky CHECK (api_port <> 13)", "lucky")
		},
		"a deferred trigger refuses rows alone": func(t *testing.T, d pgtest.Database) {
			refusesAlone(t, Config{URL: d.URL()}, `CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''unlucky''; END';
				CREATE CONSTRAINT TRIGGER picky AFTER INSERT ON workers INITIALLY DEFERRED
				FOR EACH ROW WHEN (new.api_port = 13) EXECUTE FUNCTION object()`, "unlucky")
		},
		"our filters are repaired":         func(t *testing.T, d pgtest.Database) { repairsFilters(t, Config{URL: d.URL()}) },
		"the epoch fences":                 func(t *testing.T, d pgtest.Database) { fencesByEpoch(t, Config{URL: d.URL()}) },
		"cancellation commits nothing":     func(t *testing.T, d pgtest.Database) { survivesCancellation(t, Config{URL: d.URL()}) },
		"locked rows hold up no other":     lockedRows,
		"a large update is whole too":      undoesEarlierParts,
		"a locked table is not waited for": lockedTable,
	})
}

func lockedRows(t *testing.T, d pgtest.Database) {
	store := attached(t, d, pgtest.FromModels)
	lock := holding(t, d, `SELECT FROM workers WHERE authority IN ('stock-port', 'stock-lost') FOR UPDATE;
		INSERT INTO workers (authority, status, nodes, hostname, api_port, protocol, frontend_mode, available_slots, occupied_slots,
			accepted_traffics, tls_listen, tls_advertised, filtered_apps_only)
		VALUES ('racing', 'ALIVE', 1, 'h', 1, 'HTTP', 'PORT', 0, 0, '{}', false, false, false)`)
	commit, err := store.Update(t.Context(), []string{"a", pgtest.PortWorker, "racing", "z"}, joining)
	ok(t, err)
	for _, authority := range []string{pgtest.PortWorker, "racing"} {
		if !errors.Is(commit.Refused[authority], ports.ErrRowBusy) {
			t.Errorf("%s: got %v, want ErrRowBusy", authority, commit.Refused[authority])
		}
	}
	mustUpdate(t, store, repairing, pgtest.LostWorker) // mirroring needs no lock
	equal(t, "workers", statuses(t, store), map[string]domain.Status{"a": domain.Alive, "z": domain.Alive, pgtest.LostWorker: domain.Lost})
	lock.release()
	mustUpdate(t, store, joining, pgtest.PortWorker, "racing")
}

func lockedTable(t *testing.T, d pgtest.Database) {
	store := prepared(t, Config{URL: d.URL()})
	mustUpdate(t, store, joining, "before")
	for _, mode := range []string{"SHARE", "ACCESS EXCLUSIVE"} {
		lock := holding(t, d, "LOCK TABLE workers IN "+mode+" MODE")
		_, err := store.Update(t.Context(), []string{mode}, joining)
		wantError(t, err, true, "locked the workers tables")
		lock.release()
		mustUpdate(t, store, joining, mode)
	}
}
