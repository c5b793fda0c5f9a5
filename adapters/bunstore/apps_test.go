package bunstore

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func TestAppsAreCountedListedAndKnownToBeStranded(t *testing.T) {
	t.Parallel()
	d := pgtest.Start(t).LoadBackendAI(t, pgtest.FromMigrations)
	store, both := prepared(t, Config{URL: d.URL(), Attach: true}), []string{pgtest.PortWorker, pgtest.WildcardWorker}
	after := func(sql string, port, wildcard domain.AppCount) {
		t.Helper()
		d.Exec(t, sql)
		mustUpdate(t, store, func(stored domain.Stored) domain.Outcome {
			return domain.Reconcile(stored, domain.Intent{}, domain.Setting{Now: time.Now().UTC().Truncate(time.Microsecond), Shared: true})
		}, both...)
		counts, err := store.CountApps(t.Context(), nil)
		ok(t, err)
		equal(t, "counts after "+sql, counts, map[string]domain.AppCount{pgtest.PortWorker: port, pgtest.WildcardWorker: wildcard})
	}
	const openAnother = `INSERT INTO circuits (worker, protocol, app_mode, frontend_mode, port, subdomain, open_to_public, session_ids, route_info)
		SELECT worker, protocol, app_mode, frontend_mode, port + 2, subdomain || 2, false, '{}', route_info FROM circuits`
	after("SELECT 1", domain.AppCount{Open: 1}, domain.AppCount{Open: 1})
	after("UPDATE workers SET port_range = '{10207,10210}' WHERE frontend_mode = 'PORT'", domain.AppCount{Open: 1, Stranded: 1}, domain.AppCount{Open: 1})
	after("UPDATE workers SET wildcard_domain = '.new.example.org' WHERE port_range IS NULL", domain.AppCount{Open: 1, Stranded: 1}, domain.AppCount{Open: 1, Stranded: 1})
	after(openAnother, domain.AppCount{Open: 2, Stranded: 1}, domain.AppCount{Open: 2, Stranded: 1})
	after("UPDATE workers SET wildcard_domain = '.apps.example.org' WHERE port_range IS NULL", domain.AppCount{Open: 2, Stranded: 1}, domain.AppCount{Open: 2, Stranded: 1})
	after("DELETE FROM circuits WHERE subdomain = 'chat2'", domain.AppCount{Open: 2, Stranded: 1}, domain.AppCount{Open: 1})

	d.Exec(t, "UPDATE circuits SET session_ids = '{}' WHERE app_mode = 'INFERENCE'; UPDATE circuits SET id = $$ffffffff-0000-4000-8000-000000000000$$ WHERE port = 10208")
	apps, err := store.Apps(t.Context(), both, uuid.Nil, 1)
	ok(t, err)
	equal(t, "a model service", apps[pgtest.WildcardWorker], []domain.App{{
		ID: uuid.MustParse("20000000-0000-4000-8000-000000000002"), Kind: domain.Inference, Subdomain: new("chat"),
		UserID: new(uuid.MustParse("30000000-0000-4000-8000-000000000001")), EndpointID: new(uuid.MustParse("50000000-0000-4000-8000-000000000001")),
		SessionIDs: []string{"40000000-0000-4000-8000-000000000002"}, CreatedAt: time.Date(2026, 1, 1, 3, 4, 5, 0, time.UTC),
	}})
	equal(t, "apps within the limit", len(apps[pgtest.PortWorker]), 1)
	rest, err := store.Apps(t.Context(), both[:1], apps[pgtest.PortWorker][0].ID, 5)
	ok(t, err)
	equal(t, "the next page", []int{len(rest), len(rest[pgtest.PortWorker]), *rest[pgtest.PortWorker][0].Port}, []int{1, 1, 10208})
}

func TestOneLockedRowStopsAWholeUpdate(t *testing.T) {
	t.Parallel()
	d := pgtest.Start(t).Database
	store := prepared(t, Config{URL: d.URL()})
	mustUpdate(t, store, joiningAs(func(*domain.Instance) {}), "a", "b")
	holding(t, d, "SELECT FROM workers WHERE authority = 'b' FOR UPDATE")
	commit, err := store.UpdateAll(t.Context(), []string{"a", "b"}, reconciling(func(string) domain.Intent { return domain.Intent{Retire: true} }))
	ok(t, err)
	equal(t, "b is busy", errors.Is(commit.Refused["b"], ports.ErrRowBusy), true)
	equal(t, "statuses", statuses(t, store), map[string]domain.Status{"a": domain.Alive, "b": domain.Alive})
}
