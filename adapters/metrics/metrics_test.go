package metrics_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/adapters/metrics"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type refusingSink struct{}

func (refusingSink) Name() string                                 { return "hook" }
func (refusingSink) Deliver(context.Context, domain.Change) error { return errors.New("refused") }

// breakableStore fails the reads that the handlers depend on.
type breakableStore struct {
	*memory.Store
	down atomic.Bool
}

func (s *breakableStore) Board(ctx context.Context) (ports.Board, error) {
	if s.down.Load() {
		return ports.Board{}, domain.ErrUnavailable
	}
	return s.Store.Board(ctx)
}

func (s *breakableStore) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	if s.down.Load() {
		return domain.WorkerPage{}, domain.ErrUnavailable
	}
	return s.Store.Workers(ctx, query)
}

// backendAI has three apps on edge-1.
type backendAI struct {
	ports.BackendAILiveness
	ports.CircuitReader
	ports.AppReader
}

func (backendAI) Ages(context.Context) (map[string]time.Duration, error) { return nil, nil }

func (backendAI) CountApps(context.Context, []string) (map[string]domain.AppCount, error) {
	return map[string]domain.AppCount{"edge-1": {Open: 3}}, nil
}

type fleet struct {
	*application.Coordinator
	t        *testing.T
	store    *breakableStore
	registry *memory.Registry
}

func startFleet(t *testing.T) fleet {
	f := fleet{t: t, store: &breakableStore{Store: memory.NewStore()}, registry: memory.NewRegistry(domain.SourceRedis)}
	var err error
	f.Coordinator, err = application.NewCoordinator(application.CoordinatorConfig{
		Store: f.store, Registries: []ports.Registry{f.registry}, Sinks: []ports.Sink{refusingSink{}},
		Attach: true, Liveness: backendAI{}, Circuits: backendAI{},
	})
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- f.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	<-f.Started()
	f.sync()
	return f
}

func (f fleet) put(id, authority, address string, labels map[string]string) {
	f.registry.Put(memory.Entry{TTL: time.Hour, HeartbeatAt: time.Now(), Record: domain.Record{
		InstanceID: id, Authority: authority, PrometheusAddress: address, Labels: labels, Version: "1.0",
		Spec: domain.Spec{
			Hostname: "proxy.test", APIPort: 10201, Protocol: domain.HTTP,
			FrontendMode: domain.PortMode, PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Inference},
		},
	}})
}

func (f fleet) sync() {
	f.t.Helper()
	if _, err := f.Refresh(f.t.Context(), true); err != nil {
		f.t.Fatal(err)
	}
}

func get(handler http.Handler) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	return reply
}

func (f fleet) awaitSeries(lines ...string) (exposition string) {
	f.t.Helper()
	for _, line := range lines {
		adaptertest.Eventually(f.t, line, func() bool {
			exposition = get(metrics.NewHandler(f.Coordinator)).Body.String()
			return strings.Contains(exposition, "\n"+line+"\n")
		})
	}
	return exposition
}

func TestMetricsFollowTheFleetAndItsFaults(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.put("a", "edge-1", "", nil)
	f.put("b", "edge-2", "", nil)
	f.registry.Put(memory.Entry{Record: domain.Record{InstanceID: "c"}, Err: &domain.FieldError{Field: "port_range", Problem: "is missing"}, TTL: time.Hour})
	f.sync()
	f.registry.Delete("b")
	f.sync()
	backend := fmt.Sprintf(`{backend=%q,source="REDIS"}`, f.registry.Address())
	f.awaitSeries(
		`rollcall_workers{status="ALIVE"} 1`, `rollcall_workers{status="LOST"} 1`, `rollcall_alive_workers{evidence="discovery"} 1`,
		`rollcall_status_changes_total{reason="DISCOVERED"} 2`, `rollcall_status_changes_total{reason="MISSING"} 1`,
		`rollcall_status_changes_total{reason="RETIRED"} 0`, "rollcall_rejected_records 1", "rollcall_leader 1",
		"rollcall_backend_up"+backend+" 1", "rollcall_backend_records"+backend+" 2", `rollcall_webhook_backlog{webhook="hook"} 3`)
	f.awaitSeries("rollcall_unexpectedly_lost_workers 1", `rollcall_status_changes_total{reason="REFUSED"} 0`,
		`rollcall_status_changes_total{reason="UNRESPONSIVE"} 0`, `rollcall_status_changes_total{reason="UNHEALTHY"} 0`)

	f.registry.Fail(errors.New("connection refused"))
	f.awaitSeries("rollcall_backend_up"+backend+" 0", `rollcall_discovery_health{health="HEALTHY"} 0`, `rollcall_workers{status="ALIVE"} 1`)
}

// startTroubledFleet has edge-1 lost for the third time, and edge-2 well.
func startTroubledFleet(t *testing.T) fleet {
	f := startFleet(t)
	f.put("well", "edge-2", "", nil)
	for range 3 {
		f.put("a", "edge-1", "", nil)
		f.sync()
		f.registry.Delete("a")
		f.sync()
	}
	return f
}

func TestSeriesNameABoundedNumberOfTroubledWorkers(t *testing.T) {
	t.Parallel()
	f := startTroubledFleet(t)
	f.awaitSeries(`rollcall_lost_worker{authority="edge-1"} 1`, `rollcall_lost_worker_apps{authority="edge-1"} 3`,
		`rollcall_flapping_worker{authority="edge-1"} 1`, `rollcall_free_slots{protocol="HTTP",traffic="INFERENCE"} 96`)
	if _, err := f.Archive(t.Context(), domain.WorkerFilter{}, 0); err != nil {
		t.Fatal(err)
	}
	if exposition := f.awaitSeries("rollcall_archived_workers 1", "rollcall_unexpectedly_lost_workers 0"); strings.Contains(exposition, "edge-1") {
		t.Errorf("an archived worker is named:\n%s", exposition)
	}
	for n := range 150 {
		f.put(fmt.Sprint(n), fmt.Sprint("more-", n), "", nil)
	}
	f.sync()
	f.registry.Flush()
	f.sync()
	if got := strings.Count(f.awaitSeries("rollcall_unexpectedly_lost_workers 151"), "rollcall_lost_worker{"); got != 100 {
		t.Errorf("%d workers are named, want 100", got)
	}
}

func TestAPlannedStopIsNotCountedAsUnexpected(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.put("a", "edge-1", "", nil)
	f.sync()
	if _, err := f.Cordon(t.Context(), "edge-1", "deploy", time.Time{}); err != nil {
		t.Fatal(err)
	}
	f.registry.Delete("a")
	f.sync()
	f.awaitSeries(`rollcall_workers{status="LOST"} 1`, "rollcall_unexpectedly_lost_workers 0")
}

func TestADatabaseOutageIsNotShownAsAnEmptyFleet(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.store.down.Store(true)
	if exposition := f.awaitSeries("rollcall_database_up 0"); strings.Contains(exposition, "rollcall_workers") {
		t.Errorf("workers are counted without a database:\n%s", exposition)
	}
	if got := get(metrics.NewDiscoveryHandler(f.Coordinator)).Code; got != http.StatusServiceUnavailable {
		t.Errorf("service discovery = %d, want 503", got)
	}
}

func TestDocsNameExactlyTheMetricsAndAlertsUseNoOther(t *testing.T) {
	t.Parallel()
	names := func(text string) map[string]bool {
		set := map[string]bool{}
		for _, name := range regexp.MustCompile(`\brollcall_[a-z_]+`).FindAllString(text, -1) {
			set[name] = true
		}
		return set
	}
	var docs string
	for _, name := range []string{"monitoring.md", "alerts.yml"} {
		text, err := os.ReadFile("../../docs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		docs += string(text)
	}
	served := startTroubledFleet(t).awaitSeries("rollcall_leader 1")
	if diff := cmp.Diff(names(served), names(docs)); diff != "" {
		t.Errorf("(-served +documented):\n%s", diff)
	}
}

func TestPromtoolAcceptsTheMetricsAndTheAlerts(t *testing.T) {
	t.Parallel()
	promtool := adaptertest.Program(t, "promtool")
	exposition := startTroubledFleet(t).awaitSeries("rollcall_leader 1")
	for _, args := range []string{"check metrics", "check rules ../../docs/alerts.yml", "test rules testdata/alerts_test.yml"} {
		command := exec.Command(promtool, strings.Fields(args)...)
		command.Stdin = strings.NewReader(exposition)
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

type targetGroup struct {
	Targets []string
	Labels  map[string]string
}

func (f fleet) targets() (groups []targetGroup) {
	f.t.Helper()
	if err := json.Unmarshal(get(metrics.NewDiscoveryHandler(f.Coordinator)).Body.Bytes(), &groups); err != nil || groups == nil {
		f.t.Fatalf("targets = %v, %v; want a list", groups, err)
	}
	return groups
}

func TestTargetsAreTheUsableAddressesOfAliveWorkers(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.targets() // a list, even when it is empty
	for id, address := range map[string]string{
		"bound": "0.0.0.0:9100", "gone": "gone.test:9100", "ipv6": "fd00::1:9100", "none": "", "path": "host.test/x?:9100", "port": "host.test:http",
	} {
		f.put(id, id, address, nil)
	}
	f.put("pair-1", "pair", "[fd00::2]:9100", nil)
	f.put("pair-2", "pair", "b.test:9100", nil)
	f.put("pair-3", "pair", "b.test:9100", nil)
	f.sync()
	f.registry.Delete("gone")
	f.sync()

	got := map[string]string{}
	groups := f.targets()
	for _, group := range groups {
		got[group.Targets[0]] = group.Labels["authority"]
	}
	want := map[string]string{"proxy.test:9100": "bound", "[fd00::1]:9100": "ipv6", "[fd00::2]:9100": "pair", "b.test:9100": "pair"}
	if diff := cmp.Diff(want, got); diff != "" || len(groups) != len(want) {
		t.Errorf("%d groups (-want +got):\n%s", len(groups), diff)
	}
}

func TestTargetsCoverMoreThanOnePage(t *testing.T) {
	t.Parallel()
	const size = domain.MaxPageSize + 1
	f := startFleet(t)
	for n := range size {
		f.put(fmt.Sprint(n), fmt.Sprint("edge-", n), "proxy.test:9100", nil)
	}
	f.sync()
	if got := len(f.targets()); got != size {
		t.Errorf("targets = %d, want %d", got, size)
	}
}

func TestPrometheusFindsAndScrapesAWorker(t *testing.T) {
	t.Parallel()
	program := adaptertest.Program(t, "prometheus")
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, "proxy_requests_total 42")
	}))
	t.Cleanup(worker.Close)
	f := startFleet(t)
	f.put("a", "edge-1", worker.Listener.Addr().String(), map[string]string{"topology/zone": "b", "__address__": "x", "job": "x", "": "x"})
	f.sync()
	discovery := httptest.NewServer(metrics.NewDiscoveryHandler(f.Coordinator))
	t.Cleanup(discovery.Close)

	dir, address := t.TempDir(), adaptertest.FreeAddr(t)
	config := fmt.Sprintf(`scrape_configs:
  - job_name: workers
    scrape_interval: 2s
    http_sd_configs: [{url: %q, refresh_interval: 2s}]
    relabel_configs: [{source_labels: [__meta_rollcall_label_topology_zone], target_label: zone}]
`, discovery.URL)
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	prometheus := adaptertest.StartProcess(t, adaptertest.Command{
		Path: program, Dir: dir, Args: []string{"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + address},
	})
	query := "http://" + address + "/api/v1/query?query=" + url.QueryEscape(`proxy_requests_total{job="workers",authority="edge-1",zone="b"} == 42`)
	prometheus.Await("the worker's sample", func() bool {
		reply, err := http.Get(query)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		var answer struct{ Data struct{ Result []any } }
		return json.NewDecoder(reply.Body).Decode(&answer) == nil && len(answer.Data.Result) == 1
	})
}
