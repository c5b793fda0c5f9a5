package main_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// apiPort stands for a proxy's own API. Closing it is the proxy's crash.
type apiPort struct {
	*httptest.Server
	port   string
	checks atomic.Int32
}

func openAPIPort(t *testing.T) *apiPort {
	p := &apiPort{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { p.checks.Add(1) }))
	t.Cleanup(p.Close)
	_, p.port, _ = net.SplitHostPort(p.Listener.Addr().String())
	return p
}

// awaitChecks waits for two more, by which the first has been acted on.
func (p *apiPort) awaitChecks(t *testing.T) {
	t.Helper()
	before := p.checks.Load()
	adaptertest.Eventually(t, "probes", func() bool { return p.checks.Load() >= before+2 })
}

func awaitLoss(t *testing.T, c *harness.Coordinator, authority, reason string, unexpected bool) client.Worker {
	t.Helper()
	var w client.Worker
	c.Await(fmt.Sprintf("%s to be LOST, unexpectedly = %v", authority, unexpected), func() bool {
		w = c.AwaitWorker(authority, "LOST")
		return w.LostUnexpectedly == unexpected
	})
	if *w.StatusReason != reason {
		t.Errorf("%s is LOST as %s (%s), want %s", authority, *w.StatusReason, w.StatusExplanation, reason)
	}
	return w
}

func TestCrashesAreKnownByProbeAndByKeepalive(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"Redis":    func(t *testing.T) string { return redistest.Start(t).URL() },
		"Sentinel": func(t *testing.T) string { return redistest.StartSentinel(t, redistest.Options{}).URL() },
		"Cluster":  func(t *testing.T) string { return redistest.StartCluster(t, redistest.Options{}).URL() },
		"etcd":     func(t *testing.T) string { return etcdtest.Start(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, proxy := start(t), openAPIPort(t)
			c := harness.StartCoordinator(t, "--discovery", registry, "--loss-grace", "0")
			c.AwaitStatus("hints", listening)
			// Its TTL outlasts the test, and the keepalive a busy machine.
			flags := []string{"--discovery", registry, "--heartbeat", "1h", "--keepalive-timeout", "8s"}
			sidecar := harness.StartWorker(t, "watched", append(flags, "--health-url", proxy.URL+"/health/livez", "--health-timeout", "1m")...)
			alone := harness.StartWorker(t, "alone", flags...)
			c.AwaitWorker("watched", "ALIVE")
			c.AwaitWorker("alone", "ALIVE")
			wantText(t, sidecar.Stderr(), "use the path /status")

			proxy.Close()
			wantText(t, awaitLoss(t, c, "watched", "REFUSED", true).StatusExplanation, "its announcer's probe")
			harness.Terminate(t, sidecar)
			awaitLoss(t, c, "watched", "REFUSED", false)

			alone.Pause()
			wantText(t, awaitLoss(t, c, "alone", "MISSING", true).StatusExplanation, "keepalive")
			alone.Resume()
			c.AwaitWorker("alone", "ALIVE")
		})
	}
}

func TestANewLeaderTakesTheProbesOver(t *testing.T) {
	t.Parallel()
	flags := []string{"--database", pgtest.Start(t).URL(), "--probe", "127.0.0.1", "--probe-interval", "100ms", "--direct-timeout", "1h"}
	first := harness.StartCoordinator(t, flags...)
	first.AwaitStatus("to lead", func(s client.Status) bool { return s.Leader })
	second := harness.StartCoordinator(t, flags...)
	proxies := map[string]*apiPort{"early": openAPIPort(t), "late": openAPIPort(t)}
	for authority, proxy := range proxies {
		second.Call(http.MethodPut, "/api/worker", map[string]any{
			"authority": authority, "hostname": "127.0.0.1", "api_port": proxy.port, "protocol": "http",
			"frontend_mode": "wildcard", "wildcard_domain": ".apps.test", "accepted_traffics": []string{"interactive"},
		})
		proxy.awaitChecks(t)
	}
	seen := second.Record("STATUS")
	proxies["early"].Close()
	awaitLoss(t, second, "early", "REFUSED", true)

	first.Stop()
	proxies["late"].awaitChecks(t)
	proxies["late"].Close()
	second.Deregister(awaitLoss(t, second, "late", "REFUSED", true).RowID)
	awaitLoss(t, second, "late", "REFUSED", false)
	wantStory(t, seen.Await(2), "early LOST REFUSED", "late LOST REFUSED")
}

func TestThePythonExampleJoinsAndSaysGoodbye(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import redis").Run() != nil {
		adaptertest.Skip(t, "python3-redis is not installed")
	}
	registry := redistest.Start(t).URL()
	c := harness.StartCoordinator(t, "--discovery", registry)
	c.AwaitStatus("hints", listening)
	seen := c.Record("STATUS")
	args := strings.Fields(repository + "/docs/examples/backendai/announce.py --authority edge --address edge.test --port 10201 --port-range 10205 10300 --redis " + registry)
	example := adaptertest.StartProcess(t, adaptertest.Command{Path: python, Args: args})
	c.AwaitWorker("edge", "ALIVE")
	example.Signal(syscall.SIGTERM)
	wantStory(t, seen.Await(2), "edge ALIVE DISCOVERED", "edge LOST UNREGISTERED")
}
