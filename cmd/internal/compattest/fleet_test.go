package compattest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const (
	readToken     = "compat-read-token-0123456789abcdef"
	webhookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
)

// The kinds of database.
const (
	onSQLite   = "SQLite"
	onPostgres = "PostgreSQL"
	attached   = "attached"
)

// fleet is a database, both stores and a webhook's receiver. Nothing in it times
// out, so its answers change only when a test changes them.
type fleet struct {
	t        *testing.T
	redis    *redistest.Server
	etcd     *etcdtest.Server
	postgres pgtest.Database
	webhook  *receiver
	flags    []string
}

func newFleet(t *testing.T, database string) *fleet {
	f := &fleet{t: t, redis: redistest.Start(t), etcd: etcdtest.Start(t), webhook: newReceiver(t)}
	f.flags = []string{
		"--discovery", f.redis.URL(), "--discovery", f.etcd.URL(), "--read-token", readToken, "--direct-timeout", "1h", "--stale-after", "1s",
		"--webhook", f.webhook.url, "--webhook-secret", webhookSecret, "--webhook-kind", "status,spec,cordon,instances",
	}
	if database != onSQLite {
		f.postgres = pgtest.Start(t).Database
		f.flags = append(f.flags, "--database", f.postgres.URL())
	}
	if database == attached {
		f.postgres.LoadBackendAI(t, pgtest.FromMigrations)
		f.flags = append(f.flags, "--attach", "--backendai-redis", "redis://"+f.redis.Addr()+"/2")
	}
	return f
}

func (f *fleet) coordinator(program harness.Program) *harness.Coordinator {
	f.t.Helper()
	c := harness.NewCoordinator(f.t, f.flags...)
	c.Program = program
	c.Start()
	return c
}

func (f *fleet) bridgeFlags(c *harness.Coordinator) (address string, flags []string) {
	address = adaptertest.FreeAddr(f.t)
	return address, []string{
		"worker", "--bridge", address, "--discovery", f.redis.URL(), "--coordinator", c.URL, "--api-secret", harness.Secret,
		"--direct-registration", "never", "--data-dir", f.t.TempDir(), "--bridge-timeout", "1h", "--ttl", "1h",
	}
}

// wildcardWorker runs what [harness.StartWorker] cannot: a worker with no port range.
var wildcardWorker = []string{
	"worker", "--authority", "wildcard", "--hostname", "wildcard.test", "--wildcard-domain", ".apps.test", "--wildcard-traffic-port", "8444", "--heartbeat", "1h",
}

// everySpecFlag sets all that a worker with a port range can have.
var everySpecFlag = []string{
	"--api-port", "8443", "--protocol", "h2", "--tls-listen", "--tls-advertised", "--accepted-traffics", "inference",
	"--app-filter", "session.domain_name=a,'b'", "--filtered-apps-only", "--label", "rack/row=7 \"é\"", "--prometheus-address", "metrics.test:9100",
}

// registration is the body of a stock worker's PUT.
func registration(authority string) string {
	return fmt.Sprintf(`{"authority": %q, "hostname": "Shared.test", "api_port": 10201, "protocol": "tcp", "frontend_mode": "port",
		"port_range": [10205, 10208], "tls_listen": false, "tls_advertised": true, "accepted_traffics": ["interactive"],
		"filtered_apps_only": false, "app_filters": [{"key": "session.user", "value": "ü"}], "traefik_last_used_marker_path": "/run/markers"}`, authority)
}

// asInstance is a request about a worker's row from one named direct instance.
func (f *fleet) asInstance(c *harness.Coordinator, method, authority, instanceID string) {
	f.t.Helper()
	url, body := c.URL+"/api/worker", registration(authority)
	if method != http.MethodPut {
		url, body = fmt.Sprint(url, "/", workerField(f.t, c, authority, "rowId")), ""
	}
	call(f.t, method, url, body, "X-Rollcall-Instance", instanceID)
}

// populate has c, and workers of its release, store every kind of fact. Each
// worker is named for what is particular to it.
func (f *fleet) populate(c *harness.Coordinator) {
	t := f.t
	var running []*adaptertest.Process
	announce := func(authority string, nodes float64, flags ...string) *adaptertest.Process {
		process := c.Program.StartWorker(t, authority, append([]string{"--heartbeat", "1h"}, flags...)...)
		running = append(running, process)
		awaitField(t, c, authority, "nodes", nodes)
		return process
	}
	inRedis, inEtcd := []string{"--discovery", f.redis.URL()}, []string{"--discovery", f.etcd.URL()}
	awaitLeading(t, c)

	announce("in-redis", 1, slices.Concat(inRedis, everySpecFlag)...)
	announce("in-etcd", 1, slices.Concat(inEtcd, everySpecFlag)...)
	announce("pair", 1, inRedis...)
	announce("pair", 2, slices.Concat(inRedis, everySpecFlag)...)
	announce(pgtest.PortWorker, 1, slices.Concat(inEtcd, everySpecFlag)...)
	awaitField(t, c, pgtest.PortWorker, "filteredAppsOnly", true) // when attached, it had a node before
	running = append(running, c.Program.Start(t, slices.Concat(wildcardWorker, inRedis, inEtcd,
		[]string{"--coordinator", c.URL, "--api-secret", harness.Secret, "--direct-registration", "always"})...))
	c.Await("an instance in every source", func() bool {
		return fmt.Sprint(workerField(t, c, "wildcard", "discoverySources")) == "[REDIS ETCD DIRECT]"
	})
	harness.Terminate(t, announce("stopped", 1, inEtcd...))
	awaitField(t, c, "stopped", "status", "LOST")
	announce("retired", 1, inRedis...)
	ask(t, c, `mutation { retireWorker(authority: "retired") { worker { id } } }`)
	for _, process := range running {
		process.Kill() // its records stay
	}

	call(t, http.MethodPut, c.URL+"/api/worker", registration("cordoned"))
	ask(t, c, `mutation { cordonWorker(authority: "cordoned", reason: "new \"kernel\"", expiresAt: "2100-01-02T03:04:05.678Z") { worker { id } } }`)
	call(t, http.MethodPut, c.URL+"/api/worker", registration("overlapping"))
	f.asInstance(c, http.MethodPut, "departed", "said-goodbye")
	f.asInstance(c, http.MethodDelete, "departed", "said-goodbye")

	const spec = `{"frontend_mode": "port", "port_range": [1, 2], "accepted_traffics": ["interactive"]}`
	f.writeRecord("bare", `{}`)
	f.writeRecord("rejected", `{"frontend_mode": "pigeon"}`)
	f.writeRecord("stale", spec)
	f.redis.Do("EXPIRE", f.writeRecord("missing", spec), 3600)
	refresh(t, c)
	f.redis.Do("DEL", recordPrefix+"missing")
	c.Await("the stale and the missing record to end", func() bool {
		refresh(t, c)
		return workerField(t, c, "stale", "status") == "LOST" && workerField(t, c, "missing", "status") == "LOST"
	})
}

const recordPrefix = "service_discovery.appproxy-worker."

// writeRecord writes one with no TTL. Its heartbeat lies ahead, so that only a
// stored verdict tells a new leader that it is stale.
func (f *fleet) writeRecord(authority, extra string) (key string) {
	key = recordPrefix + authority
	f.redis.Do("HSET", key, "display_name", `"`+authority+`"`, "extra", extra,
		"endpoint", `{"address": "`+authority+`.test", "port": 10201, "protocol": "http"}`,
		"health_status", fmt.Sprintf(`{"last_heartbeat": %d}`, time.Now().Add(time.Hour).Unix()))
	return key
}

// receiver is a webhook's endpoint.
type receiver struct {
	url      string
	refusing atomic.Bool

	mu    sync.Mutex // guards taken
	taken []any
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var body any
		if r.refusing.Load() || json.NewDecoder(request.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.taken = append(r.taken, body)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// catchUp returns every body so far, once the latest event is among them.
func (r *receiver) catchUp(t *testing.T, c *harness.Coordinator) (bodies []any) {
	t.Helper()
	head := eventCursor(t, c)
	c.Await("the webhook to get event "+head, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		bodies = slices.Clone(r.taken)
		return slices.ContainsFunc(bodies, func(body any) bool { return at(body, "data", "cursor") == head })
	})
	return bodies
}
