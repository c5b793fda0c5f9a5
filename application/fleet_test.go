package application_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// The fleet's timings are the defaults, on synctest's clock.
const (
	poll       = application.DefaultPollInterval
	grace      = application.DefaultLossGrace
	staleAfter = application.DefaultStaleAfter
	timeout    = application.DefaultDirectTimeout
	beat       = time.Minute
	ttl        = 3 * beat
)

// fleet is a coordinator, a registry and a database in memory.
type fleet struct {
	*node
	t        *testing.T
	db       *memory.Store
	registry *memory.Registry
	// link lies between the coordinators and the registry.
	link   *faultyRegistry
	config application.CoordinatorConfig
	logs   logBuffer
}

// node is one running coordinator.
type node struct {
	*application.Coordinator
	store *faultyStore
	stop  func()
}

// withFleet runs test on a fake clock, once the coordinator has listed the registry.
func withFleet(t *testing.T, test func(*testing.T, *fleet), edits ...func(*application.CoordinatorConfig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, db: memory.NewStore(), registry: memory.NewRegistry(domain.SourceRedis)}
		f.link = &faultyRegistry{Registry: f.registry}
		f.config = application.CoordinatorConfig{
			Registries: []ports.Registry{f.link}, Log: slog.New(slog.NewTextHandler(&f.logs, nil)),
		}
		for _, edit := range edits {
			edit(&f.config)
		}
		f.must(f.db.Prepare(t.Context()))
		f.node = f.start()
		f.wait(time.Second)
		test(t, f)
	})
}

// start runs one more coordinator until it is stopped or the test ends.
func (f *fleet) start(before ...func(*application.Coordinator)) *node {
	n := &node{store: &faultyStore{Database: f.db.Peer()}}
	config := f.config
	config.Store = n.store
	var err error
	n.Coordinator, err = application.NewCoordinator(config)
	f.must(err)
	for _, prepare := range before {
		prepare(n.Coordinator)
	}
	n.stop = f.background(func(ctx context.Context) {
		if err := n.Run(ctx); err != nil {
			f.t.Errorf("Run() = %v", err)
		}
	})
	synctest.Wait()
	return n
}

func (f *fleet) restart() {
	f.stop()
	f.node = f.start()
	f.wait(time.Second)
}

func (f *fleet) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// recordOf is the record of instance "authority/suffix".
func recordOf(instanceID string) domain.Record {
	authority, _, _ := strings.Cut(instanceID, "/")
	hostname := authority
	if !strings.HasSuffix(authority, ".") { // else it is a full name
		hostname += ".example.com"
	}
	return domain.Record{InstanceID: instanceID, Authority: authority, Spec: domain.Spec{
		Hostname: hostname, APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
		PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
	}}
}

// announce writes records once, as workers that then crash.
func (f *fleet) announce(instanceIDs ...string) {
	f.t.Helper()
	for _, id := range instanceIDs {
		f.must(f.registry.Announce(f.t.Context(), recordOf(id), ttl))
	}
	synctest.Wait()
}

func (f *fleet) withdraw(instanceID string) {
	f.t.Helper()
	f.must(f.registry.Withdraw(f.t.Context(), recordOf(instanceID)))
	synctest.Wait()
}

// every repeats step at once and at each interval, until it is stopped.
func (f *fleet) every(interval time.Duration, step func(context.Context)) (stop func()) {
	defer synctest.Wait()
	return f.background(func(ctx context.Context) {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			step(ctx)
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
}

// keepAnnounced heartbeats like a stock worker, which does not retry a failure.
func (f *fleet) keepAnnounced(instanceID string) (crash func()) {
	return f.every(beat, func(ctx context.Context) { _ = f.registry.Announce(ctx, recordOf(instanceID), ttl) })
}

func (f *fleet) worker(authority string) domain.Worker {
	f.t.Helper()
	page, err := f.db.Workers(f.t.Context(), domain.WorkerQuery{Filter: domain.WorkerFilter{Authorities: []string{authority}}, Limit: 1})
	if err != nil || len(page.Workers) == 0 {
		f.t.Fatalf("no worker %q: %v", authority, err)
	}
	return page.Workers[0]
}

func (f *fleet) events() []domain.Event {
	page, err := f.db.Events(f.t.Context(), domain.EventQuery{Limit: 1 << 20})
	f.must(err)
	return page.Events
}

// expect checks a worker's whole history, given as "STATUS/REASON", and that its row agrees.
func (f *fleet) expect(authority string, want ...string) {
	f.t.Helper()
	var got []string
	var last domain.Status
	for _, e := range f.events() {
		if e.Authority == authority && e.Kind == domain.StatusEvent {
			got, last = append(got, fmt.Sprintf("%s/%s", e.To, e.Reason)), e.To
		}
	}
	if row, _ := f.db.Row(authority); !slices.Equal(got, want) || row.Status != last {
		f.t.Errorf("%s: history %v and row %q, want %v", authority, got, row.Status, want)
	}
}

// status is read once the report has had time to follow.
func (f *fleet) status() domain.DiscoveryStatus {
	f.wait(250 * time.Millisecond)
	return f.Status(f.t.Context())
}

func (f *fleet) expectLogged(times int, text string) {
	f.t.Helper()
	if got := strings.Count(f.logs.String(), text); got != times {
		f.t.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, f.logs.String())
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

const (
	discovered   = "ALIVE/DISCOVERED"
	registered   = "ALIVE/REGISTERED"
	recovered    = "ALIVE/RECOVERED"
	unregistered = "LOST/UNREGISTERED"
	missing      = "LOST/MISSING"
	expired      = "LOST/HEARTBEAT_EXPIRED"
)
