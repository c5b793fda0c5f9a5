package bunstore

import (
	"fmt"
	"hash/fnv"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestHostsHashedByRelease1OverlapAfterAStart(t *testing.T) {
	check := func(t *testing.T, config Config) {
		before, hosts := prepared(t, config), []string{"::1", "[::1]", "0:0:0:0:0:0:0:1"}
		mustUpdate(t, before, joiningAs(func(i *domain.Instance) { i.Spec.Hostname = i.Authority }), hosts...)
		ok(t, before.Close())
		for _, host := range hosts {
			hash := fnv.New64a()
			hash.Write([]byte(host))
			newOutsider(t, config).exec(fmt.Sprintf("UPDATE rollcall_workers SET host_hash = %d WHERE hostname = '%s'", int64(hash.Sum64()), host))
		}
		got, err := prepared(t, config).Overlaps(t.Context(), hosts[:1], 5)
		ok(t, err)
		equal(t, "overlaps", got, map[string][]string{"::1": {"0:0:0:0:0:0:0:1", "[::1]"}})
	}
	t.Run("sqlite", func(t *testing.T) { check(t, sqliteFile(t)) })
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"postgres": func(t *testing.T, d pgtest.Database) { check(t, Config{URL: d.URL()}) },
	})
}
