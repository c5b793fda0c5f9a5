package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	secret  = "the-secret"
	putBody = `{"authority": "edge-1", "frontend_mode": "port", "protocol": "http", "hostname": "edge-1.test",
		"api_port": 10201, "accepted_traffics": ["interactive"], "port_range": [7000, 7003]}`
)

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a bridge's surroundings: its store, and a coordinator that behaves as
// Backend.AI's and can go down.
type world struct {
	t      *testing.T
	config Config
	rowID  uuid.UUID

	mu        sync.Mutex
	records   map[string]domain.Record
	goodbyes  int
	down      bool
	noRow     bool
	circuits  []circuit
	questions int
}

func newWorld(t *testing.T, circuits ...circuit) *world {
	t.Parallel()
	w := &world{t: t, rowID: uuid.New(), records: map[string]domain.Record{}, circuits: circuits}
	coordinator := httptest.NewServer(w)
	t.Cleanup(coordinator.Close)
	guard, err := access.New(access.Config{Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	w.config = Config{
		Guard: guard, Coordinators: []string{coordinator.URL}, Secret: secret, Silence: time.Hour,
		StateFile: filepath.Join(t.TempDir(), "state.json"), Log: slog.New(slog.DiscardHandler),
		Announcer: application.AnnouncerConfig{Stores: []ports.Announcer{w}},
	}
	return w
}

func (w *world) change(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	adaptertest.Eventually(w.t, what, func() (ok bool) {
		w.change(func() { ok = done() })
		return ok
	})
}

// awaitRecord returns the store's only record, once that many goodbyes were said.
func (w *world) awaitRecord(goodbyes int) (record domain.Record) {
	w.t.Helper()
	w.await(fmt.Sprintf("one record and %d goodbyes", goodbyes), func() bool {
		for record = range maps.Values(w.records) {
			break
		}
		return len(w.records) == 1 && w.goodbyes == goodbyes
	})
	return record
}

func (w *world) awaitWithdrawal() {
	w.t.Helper()
	w.await("the worker to be withdrawn", func() bool { return len(w.records) == 0 })
}

func (w *world) Address() string { return "store" }

func (w *world) Announce(_ context.Context, record domain.Record, _ time.Duration) error {
	w.change(func() { w.records[record.InstanceID] = record })
	return nil
}

func (w *world) Withdraw(_ context.Context, record domain.Record) error {
	w.change(func() {
		delete(w.records, record.InstanceID)
		w.goodbyes++
	})
	return nil
}

func (w *world) Monitor(ctx context.Context, _ func()) { <-ctx.Done() }

func (w *world) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.questions++
	row := "/api/worker/" + w.rowID.String()
	var body any
	switch {
	case r.Method != http.MethodGet || r.Header.Get("X-BackendAI-Token") != secret:
		w.t.Errorf("the coordinator got %s %s, or no token", r.Method, r.URL)
	case w.down:
		reply.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/api/worker":
		workers := []any{map[string]any{"id": uuid.New(), "authority": "another"}}
		if !w.noRow {
			workers = append(workers, map[string]any{"id": w.rowID, "authority": "edge-1"})
		}
		body = map[string]any{"workers": workers}
	case r.URL.Path == row+"/circuits" && !w.noRow:
		body = circuitList{append([]circuit{}, w.circuits...)}
	case r.URL.Path == row || strings.HasPrefix(r.URL.Path, "/api/circuit/"):
		body = map[string]string{"id": filepath.Base(r.URL.Path)}
	default:
		reply.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(reply).Encode(body) // the bridge hangs up when it stops
}

func newCircuit(id uuid.UUID, port, kernelPort int, createdAt, updatedAt time.Time) (c circuit) {
	data, err := json.Marshal(map[string]any{
		"id": id, "port": port, "envs": map[string]string{"KEY": "value"}, "created_at": createdAt, "updated_at": updatedAt,
		"route_info": []any{map[string]any{"kernel_host": "10.0.0.9", "kernel_port": kernelPort}},
	})
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil {
		panic(err)
	}
	return c
}

func oldCircuit(port int) circuit { return newCircuit(uuid.New(), port, 8888, longAgo, longAgo) }

// sidecar is a running bridge, called as a stock worker calls it.
type sidecar struct {
	*Bridge
	t    *testing.T
	stop func()
}

func (w *world) startBridge() sidecar {
	w.t.Helper()
	b, err := New(w.config)
	if err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := b.Run(ctx); err != nil {
			w.t.Error(err)
		}
	})
	stop := func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return sidecar{b, w.t, stop}
}

type answer struct {
	ID       string
	Slots    []any
	Circuits []circuit
}

func (s sidecar) expect(status int, method, path, body string) (a answer) {
	s.t.Helper()
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-BackendAI-Token", secret)
	s.ServeHTTP(reply, request)
	if err := json.Unmarshal(reply.Body.Bytes(), &a); err != nil || reply.Code != status {
		s.t.Errorf("%s %s = %d %s, want %d", method, path, reply.Code, reply.Body, status)
	}
	return a
}

// put returns the worker's path.
func (s sidecar) put() string {
	s.t.Helper()
	a := s.expect(http.StatusOK, http.MethodPut, "/api/worker", putBody)
	if len(a.Slots) != 4 {
		s.t.Errorf("slots = %v, want 4", a.Slots)
	}
	return "/api/worker/" + a.ID
}

func (s sidecar) wantCircuits(path string, want ...circuit) {
	s.t.Helper()
	got := s.expect(http.StatusOK, http.MethodGet, path+"/circuits", "").Circuits
	if !slices.EqualFunc(got, want, func(a, b circuit) bool { return string(a.raw) == string(b.raw) }) {
		s.t.Errorf("circuits = %+v, want %+v", got, want)
	}
}

func (s sidecar) startWorker(want ...circuit) string {
	s.t.Helper()
	path := s.put()
	s.wantCircuits(path, want...)
	s.expect(http.StatusOK, http.MethodPatch, path, "")
	return path
}
