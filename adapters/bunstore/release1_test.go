package bunstore

import (
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestRowsThatRelease1WroteAreCompletedByARepair(t *testing.T) {
	check := func(t *testing.T, config Config) {
		store, hosts := prepared(t, config), []string{"::1", "[::1]"}
		mustUpdate(t, store, joiningAs(func(i *domain.Instance) { i.Spec.Hostname, i.Labels = i.Authority, map[string]string{"rack": "r1"} }), hosts...)
		mustUpdate(t, store, reconciling(func(string) domain.Intent {
			return domain.Intent{Cordon: &domain.Cordon{At: time.Unix(1, 0), Actor: "al"}}
		}), hosts[0])
		// It hashed a host as it was spelled, and leaves the newer columns as they were, also when it sets another cordon.
		newOutsider(t, config).exec(`UPDATE rollcall_workers SET imprint = substr(imprint, 3), host_hash = length(hostname), labels = NULL,
			document = replace(document, '"at":1000000,', '"at":2000000,')`)

		leadership := lead(t, store)
		commit := mustUpdate(t, leadership, reconciling(func(string) domain.Intent { return domain.Intent{} }), drifted(t, leadership)...)
		equal(t, "events and drift", len(commit.Changes)+len(drifted(t, leadership)), 0)
		overlaps, err := store.Overlaps(t.Context(), hosts[:1], 5)
		ok(t, err)
		equal(t, "overlaps", overlaps, map[string][]string{"::1": {"[::1]"}})
		page, err := store.Workers(t.Context(), domain.WorkerQuery{Filter: domain.WorkerFilter{Labels: []domain.Label{{Key: "rack", Value: "r1"}}}, Limit: 5})
		ok(t, err)
		equal(t, "workers with the label", len(page.Workers), 2)
		equal(t, "the actor of the other cordon", page.Workers[0].Cordon.Actor, "")
	}
	t.Run("sqlite", func(t *testing.T) { check(t, sqliteFile(t)) })
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"postgres": func(t *testing.T, d pgtest.Database) { check(t, Config{URL: d.URL()}) },
	})
}
