package main_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func directTo(c *harness.Coordinator, flags ...string) []string {
	return append([]string{"--coordinator", c.URL, "--api-secret", harness.Secret}, flags...)
}

// awaitVouchers waits until each of size workers is ALIVE with instances in
// exactly these sources, such as "DIRECT DIRECT REDIS". It returns their ids.
func awaitVouchers(t *testing.T, c *harness.Coordinator, size int, sources string) (ids map[string]string) {
	t.Helper()
	c.Await(fmt.Sprintf("%d workers with instances in %s", size, sources), func() bool {
		var reply struct {
			Workers struct{ Nodes []client.Worker }
		}
		if c.Client.Do(t.Context(), `{ workers { nodes { id authority status instances { source } } } }`, nil, &reply) != nil {
			return false
		}
		ids = map[string]string{}
		for _, w := range reply.Workers.Nodes {
			var found []string
			for _, instance := range w.Instances {
				found = append(found, instance.Source)
			}
			if slices.Sort(found); w.Status == "ALIVE" && strings.Join(found, " ") == sources {
				ids[w.Authority] = w.ID
			}
		}
		return len(ids) == size
	})
	return ids
}

// wantNoChangeSoFar proves that the subscriber is up to date, by a change of our own.
func wantNoChangeSoFar(t *testing.T, c *harness.Coordinator, seen *harness.Recording) {
	t.Helper()
	c.Register("marker", 10201)
	wantStory(t, seen.Await(1), "marker ALIVE REGISTERED")
}

func TestAFleetMovesToDiscoveryAndBackWithoutALoss(t *testing.T) {
	t.Parallel()
	const size = 20
	registry := redistest.Start(t)
	c := harness.StartCoordinator(t, "--discovery", registry.URL(), "--direct-timeout", "60s")
	var (
		directOnly    = directTo(c)
		both          = directTo(c, "--discovery", registry.URL(), "--direct-registration", "always")
		discoveryOnly = []string{"--discovery", registry.URL()}
		fleet         []*adaptertest.Process
	)
	// roll starts each worker's next process before it stops the last one.
	roll := func(flags []string, overlapping, after string) map[string]string {
		t.Helper()
		old := fleet
		fleet = nil
		for n := range size {
			fleet = append(fleet, harness.StartWorker(t, fmt.Sprint("edge-", n), slices.Concat(flags, []string{"--heartbeat", "20s"})...))
		}
		awaitVouchers(t, c, size, overlapping)
		for _, process := range old {
			harness.Terminate(t, process)
		}
		return awaitVouchers(t, c, size, after)
	}
	enter := func(phase string) {
		c.Stop()
		c.Start("--direct-registration", phase)
	}

	firstIDs := roll(directOnly, "DIRECT", "DIRECT")
	seen := c.Record("STATUS")
	roll(both, "DIRECT DIRECT REDIS", "DIRECT REDIS")
	enter("deprecated")
	roll(discoveryOnly, "DIRECT REDIS REDIS", "REDIS")
	enter("disabled")
	c.AwaitStatus("a listing with direct registration disabled", listening)
	enter("enabled")
	roll(both, "DIRECT REDIS REDIS", "DIRECT REDIS")
	if lastIDs := roll(directOnly, "DIRECT DIRECT REDIS", "DIRECT"); !maps.Equal(firstIDs, lastIDs) {
		t.Errorf("ids = %v, want the first: %v", lastIDs, firstIDs)
	}
	wantNoChangeSoFar(t, c, seen)
}

func TestWorkersCutOffFromRedisStayAliveByFallback(t *testing.T) {
	t.Parallel()
	registry := redistest.Start(t)
	c := harness.StartCoordinator(t, "--discovery", registry.URL(), "--direct-timeout", "1h", "--loss-grace", "1s")
	refusing, silent := adaptertest.StartProxy(t, registry.Addr()), adaptertest.StartProxy(t, registry.Addr())
	for authority, proxy := range map[string]*adaptertest.Proxy{"refused": refusing, "unanswered": silent} {
		harness.StartWorker(t, authority, directTo(c, "--discovery", "redis://"+proxy.Addr(), "--heartbeat", "500ms", "--ttl", "15s")...)
		c.AwaitWorker(authority, "ALIVE")
	}
	c.AwaitStatus("both records", func(s client.Status) bool { return listening(s) && s.Backends[0].Records == 2 })
	seen := c.Record("STATUS")

	refusing.Cut()
	silent.Silence()
	awaitVouchers(t, c, 2, "DIRECT") // the records have expired
	refusing.Heal()
	silent.Heal()
	awaitVouchers(t, c, 2, "DIRECT REDIS")
	wantNoChangeSoFar(t, c, seen)
}

func TestAWorkerStartedWithEverythingDownJoinsByEitherPath(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"DIRECT", "REDIS"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			registry := redistest.Start(t)
			c := harness.NewCoordinator(t, "--discovery", registry.URL())
			toRegistry, toCoordinator := adaptertest.StartProxy(t, registry.Addr()), adaptertest.StartProxy(t, strings.TrimPrefix(c.URL, "http://"))
			toRegistry.Cut()
			toCoordinator.Cut()
			worker := harness.StartWorker(t, "edge-1",
				"--discovery", "redis://"+toRegistry.Addr(), "--coordinator", "http://"+toCoordinator.Addr(), "--api-secret", harness.Secret)
			worker.Await("the log to name both failures", func() bool {
				return strings.Contains(worker.Stderr(), "cannot announce") && strings.Contains(worker.Stderr(), "cannot register")
			})

			c.Start()
			map[string]*adaptertest.Proxy{"DIRECT": toCoordinator, "REDIS": toRegistry}[source].Heal()
			awaitVouchers(t, c, 1, source)
			worker.Signal(syscall.SIGINT)
			c.AwaitWorker("edge-1", "LOST")
			if status := worker.Wait(); status != 0 {
				t.Errorf("exit status = %d, want 0", status)
			}
		})
	}
}

func TestWorkerFlagsThatCannotWorkAreNamed(t *testing.T) {
	t.Parallel()
	const registry, named = "--discovery redis://127.0.0.1:1 ", "--discovery redis://127.0.0.1:1 --authority a "
	for args, want := range map[string]string{
		registry + "--port-range 1-2":               "--authority: is missing",
		"--authority a --port-range 1-2":            "--discovery: is missing",
		named:                                       "--port-range: is missing",
		named + "--port-range 2-1":                  "--port-range: 2-1 is reversed",
		named + "--port-range 1-2 --api-port 0":     "--api-port: 0 is not a port",
		named + "--port-range 1-2 --protocol x":     "--protocol: ",
		named + "--port-range 1-2 --ttl 1s":         "--ttl: 1s must exceed",
		named + "--port-range 1-2 --label x":        "is not KEY=VALUE",
		registry + "--backendai-config absent.toml": "--backendai-config: no such file",
		registry + "--bridge 127.0.0.1:1":           "--coordinator: is missing",

		named + "--port-range 1-2 --hostname https://edge.test":            "--hostname: ",
		named + "--port-range 1-2 --heartbeat 1ms":                         "--heartbeat: 1ms is too short",
		named + "--port-range 1-2 --wildcard-domain .a":                    "keep one",
		registry + "--bridge 127.0.0.1:1 --coordinator http://localhost:1": "names the bridge itself",
	} {
		result := harness.Run(t, strings.Fields("worker "+args)...)
		if result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("worker %s: status %d, %q; want 2 and %q", args, result.Status, result.Stderr, want)
		}
	}
}
