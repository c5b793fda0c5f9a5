package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// stockWorker calls its coordinator as Backend.AI's worker does: it retries only a
// failed connection, aborts on any HTTP error, and reads its circuits once.
type stockWorker struct {
	t                   *testing.T
	endpoint, authority string
	path                string
}

func (w *stockWorker) call(method, path, body string) (reply string) {
	w.t.Helper()
	adaptertest.Eventually(w.t, "a connection to "+w.endpoint, func() bool {
		request, err := http.NewRequestWithContext(w.t.Context(), method, w.endpoint+path, strings.NewReader(body))
		if err != nil {
			w.t.Fatal(err)
		}
		request.Header.Set("X-BackendAI-Token", harness.Secret)
		response, err := (&http.Client{Timeout: adaptertest.Patience}).Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			w.t.Fatalf("%s %s = %d %s, %v; a stock worker would abort", method, path, response.StatusCode, data, err)
		}
		reply = string(data)
		return true
	})
	return reply
}

// start returns the circuits.
func (w *stockWorker) start() string {
	w.t.Helper()
	registered := w.call(http.MethodPut, "/api/worker", fmt.Sprintf(`{"authority": %q, "frontend_mode": "port", "protocol": "http",
		"hostname": "stock1.example.org", "tls_listen": false, "tls_advertised": false, "api_port": 10201, "app_filters": [],
		"accepted_traffics": ["interactive"], "filtered_apps_only": false, "port_range": [10205, 10208]}`, w.authority))
	wantText(w.t, registered, `"slots":[`)
	w.path = "/api/worker/" + decodeJSON[struct{ ID string }](w.t, registered).ID
	circuits := w.call(http.MethodGet, w.path+"/circuits", "")
	w.call(http.MethodPatch, w.path, "")
	return circuits
}

// writeStockConfig returns the path of the TOML of a worker whose coordinator is endpoint.
func writeStockConfig(t *testing.T, registry *redistest.Server, endpoint string) string {
	t.Helper()
	host, port, _ := strings.Cut(registry.Addr(), ":")
	_, apiPort, _ := strings.Cut(adaptertest.FreeAddr(t), ":")
	path := filepath.Join(t.TempDir(), "worker.toml")
	err := os.WriteFile(path, fmt.Appendf(nil, `
		redis.addr = { host = %q, port = %s }
		secrets.api_secret = %q
		[proxy_worker]
		coordinator_endpoint = %q
		authority = "from-toml"
		frontend_mode = "port"
		protocol = "tcp"
		tls_listen = true
		api_bind_addr = { host = "0.0.0.0", port = %s }
		accepted_traffics = ["interactive"]
		app_filters = [{ key = "session.domain_name", value = "lab" }]
		port_proxy.bind_port_range = [10205, 10208]`, host, port, harness.Secret, endpoint, apiPort), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// wantScrapedOnlyByUs reads the one record as Backend.AI's manager does to make a target.
func wantScrapedOnlyByUs(t *testing.T, c *harness.Coordinator, registry *redistest.Server, target string) {
	t.Helper()
	keys := registry.Client().Keys(t.Context(), "service_discovery.*").Val()
	if len(keys) != 1 {
		t.Fatalf("records = %q, want one", keys)
	}
	wantText(t, registry.Client().HGet(t.Context(), keys[0], "endpoint").Val(), `"prometheus_address":""`)
	wantText(t, c.Call(http.MethodGet, "/metrics/service_discovery", nil), `"targets":["`+target+`"]`)
}

func TestAStockWorkerRestartsThroughTheBridgeWithEveryCoordinatorDown(t *testing.T) {
	t.Parallel()
	registry, database := redistest.Start(t), pgtest.Start(t).LoadBackendAI(t, pgtest.FromMigrations)
	c := harness.StartCoordinator(t, "--database", database.URL(), "--discovery", registry.URL(), "--attach", "--backendai-redis", "redis://"+registry.Addr()+"/2")
	address := adaptertest.FreeAddr(t)
	worker := stockWorker{t: t, endpoint: "http://" + address, authority: pgtest.PortWorker}
	flags := []string{
		"worker", "--bridge", address, "--backendai-config", writeStockConfig(t, registry, worker.endpoint), "--coordinator", c.URL,
		"--direct-registration", "never", "--data-dir", t.TempDir(), "--bridge-timeout", "1h", "--ttl", "1h",
	}
	bridge := harness.Start(t, flags...)
	circuits := worker.start()
	wantText(t, circuits, pgtest.PortCircuitID)
	awaitVouchers(t, c, 1, "REDIS")
	wantScrapedOnlyByUs(t, c, registry, "stock1.example.org:10201")
	if filters := c.AwaitWorker(pgtest.PortWorker, "ALIVE").AppFilters; len(filters) > 0 {
		t.Errorf("filters = %v, which the file has but the worker did not send", filters)
	}

	worker.call(http.MethodDelete, worker.path, "")
	c.AwaitWorker(pgtest.PortWorker, "LOST")
	c.Stop()
	harness.Terminate(t, bridge)
	bridge = harness.Start(t, flags...)
	if fromCopy := worker.start(); fromCopy != circuits {
		t.Errorf("circuits with no coordinator = %s, want %s", fromCopy, circuits)
	}
	c.Start()
	if got := c.AwaitWorker(pgtest.PortWorker, "ALIVE").RowID; got != pgtest.PortWorkerID {
		t.Errorf("row = %s, want Backend.AI's %s", got, pgtest.PortWorkerID)
	}

	seen := c.Record("STATUS")
	harness.Terminate(t, bridge)
	harness.Start(t, flags...)
	worker.call(http.MethodPatch, worker.path, "")
	c.Call(http.MethodPost, "/api/discovery/refresh", nil)
	wantNoChangeSoFar(t, c, seen)

	// A new worker's circuits wait for its row, which only its announcement makes.
	worker.authority = "newcomer"
	wantText(t, worker.start(), `{"circuits":[]}`)
	c.AwaitWorker("newcomer", "ALIVE")
}

func TestASidecarNeedsOnlyTheStockWorkersConfig(t *testing.T) {
	t.Parallel()
	registry := redistest.Start(t)
	c := harness.StartCoordinator(t, "--discovery", registry.URL())
	path := writeStockConfig(t, registry, c.URL)
	sidecar := harness.Start(t, "worker", "--backendai-config", path, "--direct-registration", "always", "--tls-listen=false")
	awaitVouchers(t, c, 1, "DIRECT REDIS")
	if w := c.AwaitWorker("from-toml", "ALIVE"); w.Protocol != "TCP" || w.PortRange.End != 10208 || w.TLSListen {
		t.Errorf("worker = %+v, want the file's spec but for --tls-listen", w)
	}
	wantText(t, sidecar.Stderr(), "key=proxy_worker.api_advertised_addr", "add --health-url https://127.0.0.1:")

	seen := c.Record("STATUS")
	text, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(path, bytes.Replace(text, []byte("10208"), []byte("10299"), 1), 0o600)); err != nil {
		t.Fatal(err)
	}
	adaptertest.Eventually(t, "the new port range", func() bool {
		w := c.AwaitWorker("from-toml", "ALIVE")
		return w.PortRange.End == 10299 && len(w.Warnings) == 0 && !w.TLSListen
	})
	wantNoChangeSoFar(t, c, seen)
}

func TestASidecarGivesBackendAINoSecondTarget(t *testing.T) {
	t.Parallel()
	registry := redistest.Start(t)
	c := harness.StartCoordinator(t, "--discovery", registry.URL())
	harness.Start(t, "worker", "--backendai-config", writeStockConfig(t, registry, c.URL), "--direct-registration", "never", "--hostname", "edge.test")
	wantScrapedOnlyByUs(t, c, registry, fmt.Sprint("edge.test:", c.AwaitWorker("from-toml", "ALIVE").APIPort))
}

func TestWordsOfANewerBackendAIAreAnsweredAsUnknown(t *testing.T) {
	t.Parallel()
	registry, database := redistest.Start(t), pgtest.Start(t).LoadBackendAI(t, pgtest.FromModels)
	database.Exec(t, "ALTER TYPE frontendmode ADD VALUE 'ROUTER'; ALTER TYPE proxyprotocol ADD VALUE 'QUIC'; ALTER TYPE appmode ADD VALUE 'BATCH'")
	database.Exec(t, `UPDATE workers SET frontend_mode = 'ROUTER', protocol = 'QUIC', accepted_traffics = '{INFERENCE,BATCH}',
		port_range = NULL, available_slots = -1 WHERE authority = $1`, pgtest.PortWorker)
	c := harness.StartCoordinator(t, "--database", database.URL(), "--discovery", registry.URL(), "--attach", "--backendai-redis", "redis://"+registry.Addr()+"/2")
	c.AwaitWorker(pgtest.PortWorker, "ALIVE")
	for _, filter := range []string{"frontendMode: [UNKNOWN]", "protocol: [UNKNOWN, RDP], status: [ALIVE]", "traffic: [UNKNOWN]"} {
		query := "{ workers(filter: {" + filter + "}) { nodes { frontendMode protocol acceptedTraffics availableSlots } } }"
		reply, err := harness.Send(t.Context(), http.MethodPost, c.URL+"/graphql", fmt.Sprintf(`{"query": %q}`, query),
			"X-BackendAI-Token", harness.Secret, "Content-Type", "application/json")
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, reply.Body, `"nodes":[{"frontendMode":"UNKNOWN","protocol":"UNKNOWN","acceptedTraffics":["INFERENCE","UNKNOWN"],"availableSlots":null}]`)
	}
	if listing := succeed(t, "workers", "--mode", "unknown", "--url", c.URL, "--token", harness.Secret); !strings.Contains(listing, pgtest.PortWorker) || strings.Contains(listing, "*.") {
		t.Errorf("want the worker, with no domain:\n%s", listing)
	}
	// A cordon writes the row, which must keep its own words.
	succeed(t, "cordon", pgtest.PortWorker, "--url", c.URL, "--token", harness.Secret)
	succeed(t, "uncordon", pgtest.PortWorker, "--url", c.URL, "--token", harness.Secret)
	wantText(t, database.Text(t, "SELECT concat_ws(' ', frontend_mode, protocol, accepted_traffics, available_slots) FROM workers WHERE authority = $1", pgtest.PortWorker),
		"ROUTER QUIC {INFERENCE,BATCH} -1")
}
