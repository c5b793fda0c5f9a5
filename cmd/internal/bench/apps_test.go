package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// BenchmarkPageWithApps compares pages with and without labels and counts of apps. Run it with -benchtime 1x.
func BenchmarkPageWithApps(b *testing.B) {
	database, registry := pgtest.Start(b).LoadBackendAI(b, pgtest.FromMigrations), startRedis(b)
	database.Exec(b, "TRUNCATE workers CASCADE")
	announcer := registry.announcer(fleetGroup)
	for n := range headlineFleet {
		record := recordOf(n)
		record.Labels = map[string]string{"rack": fmt.Sprint("r", n/40), "zone": fmt.Sprint("z", n%3), "pool": "general"}
		must(b, announcer.Announce(b.Context(), record, longTTL))
	}
	c := &coordinator{t: b, Coordinator: harness.StartCoordinator(b,
		"--database", database.URL(), "--discovery", registry.URL(), "--attach", "--backendai-redis", redistest.Start(b).URL())}
	c.AwaitStatus("the fleet", func(s client.Status) bool { return s.AliveWorkers == headlineFleet })
	database.Exec(b, `INSERT INTO circuits (worker, app, protocol, app_mode, frontend_mode, port, open_to_public, user_id, session_ids, route_info)
		SELECT id, 'notebook', protocol, 'INTERACTIVE', frontend_mode, port_range[1] + n, false, gen_random_uuid(), ARRAY[gen_random_uuid()],
			jsonb_build_array(jsonb_build_object('session_id', gen_random_uuid(), 'kernel_host', '192.0.2.1', 'kernel_port', 30000))
		FROM workers, generate_series(1, 10) n; ANALYZE`)
	c.Stop() // so that its count of all apps is of these
	c.Start()

	var results table
	for _, size := range []int{100, 1000} {
		page := func(more string) float64 {
			query := fmt.Sprintf(`{ workers(first: %d) { nodes { %s %s } } }`, size, plainFields, more)
			return repeat(20, func() float64 { return timed(func() { c.post(query) }) }).median()
		}
		var with, without figure
		for range rounds {
			with, without = append(with, page("labels { key value } apps { count }")), append(without, page(""))
		}
		results.compare(fmt.Sprintf("Page of %d with labels and counts of apps", size), "ms", with, "without them", without, atMost(2))
	}
	results.print(os.Stdout, "10,000 workers and 100,000 apps")
}
