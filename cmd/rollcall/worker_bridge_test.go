package main_test

import (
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
		port_proxy.bind_port_range = [10205, 10208]`, host, port, harness.Secret, endpoint, apiPort), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return path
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
	sidecar := harness.Start(t, "worker", "--backendai-config", writeStockConfig(t, registry, c.URL), "--direct-registration", "always", "--tls-listen=false")
	awaitVouchers(t, c, 1, "DIRECT REDIS")
	if w := c.AwaitWorker("from-toml", "ALIVE"); w.Protocol != "TCP" || w.PortRange.End != 10208 || w.TLSListen {
		t.Errorf("worker = %+v, want the file's spec but for --tls-listen", w)
	}
	wantText(t, sidecar.Stderr(), "key=proxy_worker.api_advertised_addr", "add --health-url https://127.0.0.1:")
}
