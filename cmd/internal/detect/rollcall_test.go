package detect

import (
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

type registry struct {
	name string
	// keepalivesPerSecond is as many as it and their senders can keep up on two
	// cores. A crowd that would send more gets a longer interval.
	keepalivesPerSecond int
	// start listens at ip, or on loopback if that is empty.
	start func(t testing.TB, ip string) (url string)
}

var registries = []registry{{"Redis", 10_000, startRedis}, {"etcd", 1000, startEtcd}}

func startRedis(t testing.TB, ip string) string {
	return redistest.StartWith(t, redistest.Options{IP: ip}).URL()
}

func startEtcd(t testing.TB, ip string) string {
	return etcdtest.StartCluster(t, etcdtest.Options{IP: ip}).URL()
}

// rollcallFleet has a coordinator, with default timings, to itself.
type rollcallFleet struct {
	t           testing.TB
	setup       harness.Setup
	site        harness.Site
	coordinator *harness.Coordinator
	seen        *harness.Recording
}

func rollcallTable(t testing.TB, registry registry) table {
	postgres, results := pgtest.Start(t, pgtest.Durable()), table{title: "rollcall on " + registry.name}
	for _, setup := range harness.Setups {
		name := string(setup)
		if setup.NeedsProbe() {
			name += ", with `--probe`"
		}
		results.rows = append(results.rows, &row{name: name, targets: targets[setup], fleet: startRollcall(t, postgres, registry, setup)})
	}
	return results
}

func startRollcall(t testing.TB, postgres *pgtest.Server, registry registry, setup harness.Setup) *rollcallFleet {
	network, database := nettest.Start(t), postgres.NewDatabase(t)
	site := harness.Site{Network: network, Registry: registry.start(t, network.Hub())}
	args := []string{"--database", database.URL(), "--discovery", site.Registry}
	if setup.NeedsProbe() {
		args = append(args, "--probe", network.CIDR())
	}
	if setup.NeedsPython() {
		site.Python = harness.StartPython(t, network.Hub(), database, redistest.Start(t))
		args = append(args, site.Python.Flags...)
	}
	c := harness.NewCoordinatorAt(t, network.Hub(), args...)
	c.Start()
	site.Coordinators = []string{c.URL}
	return &rollcallFleet{t, setup, site, c, c.Record("STATUS")}
}

func (f *rollcallFleet) start(name string) *harness.Worker { return f.site.Start(f.t, f.setup, name) }

func (f *rollcallFleet) awaitAlive(w *harness.Worker) {
	w.AwaitRoutine()
	f.coordinator.AwaitWorker(w.Authority, "ALIVE")
}

func (f *rollcallFleet) loss(w *harness.Worker) (at time.Time, reason string, lost bool) {
	event, at, lost := f.seen.First(func(e client.Event) bool { return e.Authority == w.Authority && e.Status == "LOST" })
	if event.Reason != nil {
		reason = *event.Reason
	}
	return at, reason, lost
}
