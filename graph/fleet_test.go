package graph_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	secret    = "the-secret"
	readToken = "the-read-token"
	// patience is how long anything may take on a busy machine.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a coordinator on in-memory adapters, behind an HTTP server.
type fleet struct {
	t           testing.TB
	store       *watchedStore
	registry    *memory.Registry
	coordinator *application.Coordinator
	log         lockedBuffer
	url         string
	client      *http.Client
	// shutDown ends the context of every request, as a server does when it stops.
	shutDown context.CancelFunc
}

func startFleet(t testing.TB, config graph.Config) *fleet {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return startFleetOn(t, config, listener, (&net.Dialer{}).DialContext)
}

func startFleetOn(t testing.TB, config graph.Config, listener net.Listener, dial func(context.Context, string, string) (net.Conn, error)) *fleet {
	t.Helper()
	f := &fleet{t: t, store: &watchedStore{Store: memory.NewStore()}, registry: memory.NewRegistry(domain.SourceRedis)}
	var err error
	f.coordinator, err = application.NewCoordinator(application.CoordinatorConfig{
		Store: f.store, Registries: []ports.Registry{f.registry}, Log: slog.New(slog.DiscardHandler),
		PollInterval: time.Hour, DirectTimeout: time.Hour, LossGrace: 2 * time.Hour,
	})
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := f.coordinator.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	<-f.coordinator.Started()
	f.refresh()

	guard, err := access.New(access.Config{Secret: secret, ReadToken: readToken, AllowedOrigins: []string{"https://admin.example"}})
	must(t, err)
	config.Authenticate, config.Log = guard.AuthenticateRequest, slog.New(slog.NewTextHandler(&f.log, nil))
	if config.ClientTimeout == 0 {
		config.ClientTimeout = 3 * patience
	}
	requests, shutDown := context.WithCancel(t.Context())
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: graph.NewHandler(f.coordinator, config), BaseContext: func(net.Listener) context.Context { return requests },
	}}
	server.Start()
	t.Cleanup(server.Close)
	f.url, f.shutDown = server.URL, shutDown
	f.client = &http.Client{Transport: &http.Transport{DialContext: dial}}
	t.Cleanup(f.client.CloseIdleConnections)
	return f
}

func record(authority string) domain.Record {
	return domain.Record{InstanceID: "id-" + authority, Authority: authority, Spec: domain.Spec{
		Hostname: authority + ".example", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
		PortRange: domain.PortRange{Start: 10205, End: 10214}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference},
	}}
}

func name(i int) string { return fmt.Sprintf("w-%04d", i) }

// announce returns once the records have been committed.
func (f *fleet) announce(records ...domain.Record) {
	f.t.Helper()
	for _, r := range records {
		f.registry.Put(memory.Entry{Record: r, TTL: time.Hour})
	}
	f.refresh()
}

func (f *fleet) announceMany(count int) {
	f.t.Helper()
	records := make([]domain.Record, count)
	for i := range records {
		records[i] = record(name(i))
	}
	f.announce(records...)
}

func (f *fleet) lose(authority string) {
	f.t.Helper()
	f.registry.Delete("id-" + authority)
	f.refresh()
}

func (f *fleet) refresh() {
	f.t.Helper()
	_, err := f.coordinator.Refresh(f.t.Context(), true)
	must(f.t, err)
}

func (f *fleet) subscribers() int { return f.coordinator.Stats().Subscribers }

// watchedStore counts the reads that answer queries, and can make some of them fail.
type watchedStore struct {
	*memory.Store
	reads, counts, historyReads     atomic.Int64
	workersFailure, overlapsFailure atomic.Pointer[error]
	// pruned is what reads of the log say that retention has removed.
	pruned atomic.Int64
	// stall keeps the API's reads of workers waiting until it is closed.
	stall atomic.Pointer[chan struct{}]
}

func (s *watchedStore) Events(ctx context.Context, query domain.EventQuery) (domain.EventPage, error) {
	page, err := s.Store.Events(ctx, query)
	page.Span.Pruned = s.pruned.Load()
	return page, err
}

func (s *watchedStore) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	if ctx.Value(http.ServerContextKey) != nil { // and not the coordinator's own work
		s.reads.Add(1)
		if stall := s.stall.Load(); stall != nil {
			<-*stall
		}
		if query.WithCount {
			s.counts.Add(1)
		}
		if err := s.workersFailure.Load(); err != nil {
			return domain.WorkerPage{}, *err
		}
	}
	return s.Store.Workers(ctx, query)
}

func (s *watchedStore) LatestEvents(ctx context.Context, filter domain.EventFilter, limit int) (map[string][]domain.Event, error) {
	s.reads.Add(1)
	s.historyReads.Add(1)
	return s.Store.LatestEvents(ctx, filter, limit)
}

func (s *watchedStore) Overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error) {
	s.reads.Add(1)
	if err := s.overlapsFailure.Load(); err != nil {
		return nil, *err
	}
	return s.Store.Overlaps(ctx, authorities, limit)
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

type variables = map[string]any

type response struct {
	Data   any
	Errors []struct {
		Message    string
		Extensions struct{ Code string }
	}
	status int
}

// at follows a dotted path through the data, and through every item of a list.
func (r response) at(path string) any { return walk(r.Data, strings.Split(path, ".")) }

func (r response) text(path string) string { return fmt.Sprint(r.at(path)) }

func walk(value any, path []string) any {
	if list, isList := value.([]any); isList {
		found := make([]any, len(list))
		for i, item := range list {
			found[i] = walk(item, path)
		}
		return found
	}
	if len(path) == 0 {
		return value
	}
	object, _ := value.(map[string]any)
	return walk(object[path[0]], path[1:])
}

func (r response) code() string {
	if len(r.Errors) == 0 {
		return ""
	}
	return r.Errors[0].Extensions.Code
}

func body(query string, vars variables) string {
	encoded, _ := json.Marshal(variables{"query": query, "variables": vars})
	return string(encoded)
}

// request takes headers as names and values in turn.
func (f *fleet) request(method, body string, headers ...string) *http.Response {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, f.url, strings.NewReader(body))
	must(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := f.client.Do(request)
	must(f.t, err)
	return reply
}

func (f *fleet) send(method, body string, headers ...string) response {
	f.t.Helper()
	reply := f.request(method, body, headers...)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	must(f.t, err)
	r := response{status: reply.StatusCode}
	must(f.t, json.Unmarshal(data, &r))
	return r
}

func (f *fleet) post(query string, vars variables) response {
	f.t.Helper()
	return f.send(http.MethodPost, body(query, vars), "Authorization", "Bearer "+secret)
}

// query is a post that must succeed.
func (f *fleet) query(query string, vars variables) response {
	f.t.Helper()
	r := f.post(query, vars)
	if len(r.Errors) > 0 {
		f.t.Fatalf("%.200s: %+v", query, r.Errors)
	}
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantJSON(t testing.TB, got any, want string) {
	t.Helper()
	var wanted any
	must(t, json.Unmarshal([]byte(want), &wanted))
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("answer differs (-want +got):\n%s", diff)
	}
}

func wantError(t testing.TB, r response, code, words string) {
	t.Helper()
	if r.code() != code || !strings.Contains(r.Errors[0].Message, words) {
		t.Errorf("errors = %+v, want %s with %q", r.Errors, code, words)
	}
}
