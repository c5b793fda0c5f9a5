package announce_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

var (
	errRefused = errors.New("connection refused")
	// errSilent makes a peer answer nothing until the request's deadline.
	errSilent = errors.New("silent")
)

type request struct {
	verb, instanceID string
	at               time.Time
}

// peer is a registry, a coordinator or a health check that notes what reaches it.
type peer struct {
	reconnects chan struct{}

	mu       sync.Mutex
	fault    error
	workerID uuid.UUID
	served   []request
	failed   int
}

func newPeer(fault error) *peer {
	return &peer{reconnects: make(chan struct{}), fault: fault, workerID: uuid.New()}
}

func (p *peer) fail(fault error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

func (p *peer) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workerID = uuid.New()
}

func (p *peer) serve(ctx context.Context, verb, instanceID string) (uuid.UUID, error) {
	p.mu.Lock()
	fault, workerID := p.fault, p.workerID
	if fault == nil {
		p.served = append(p.served, request{verb, instanceID, time.Now()})
	} else {
		p.failed++
	}
	p.mu.Unlock()
	if errors.Is(fault, errSilent) {
		<-ctx.Done()
	}
	return workerID, fault
}

func (p *peer) requests(verb string) []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []request
	for _, r := range p.served {
		if r.verb == verb {
			found = append(found, r)
		}
	}
	return found
}

func (p *peer) failures() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

func (p *peer) want(t *testing.T, verb string, want int) {
	t.Helper()
	if got := len(p.requests(verb)); got != want {
		t.Fatalf("%s requests = %d, want %d", verb, got, want)
	}
}

func (p *peer) Address() string { return "peer" }

func (p *peer) Announce(ctx context.Context, record domain.Record, _ time.Duration) error {
	_, err := p.serve(ctx, "announce", record.InstanceID)
	return err
}

func (p *peer) Withdraw(ctx context.Context, record domain.Record) error {
	_, err := p.serve(ctx, "withdraw", record.InstanceID)
	return err
}

func (p *peer) Monitor(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.reconnects:
			changed()
		}
	}
}

func (p *peer) Register(ctx context.Context, record domain.Record) (uuid.UUID, error) {
	return p.serve(ctx, "register", record.InstanceID)
}

func (p *peer) Heartbeat(ctx context.Context, workerID uuid.UUID, instanceID string) error {
	known, err := p.serve(ctx, "heartbeat", instanceID)
	if err == nil && known != workerID {
		return domain.ErrNotFound
	}
	return err
}

func (p *peer) Deregister(ctx context.Context, _ uuid.UUID, instanceID string) error {
	_, err := p.serve(ctx, "deregister", instanceID)
	return err
}

func (p *peer) Check(ctx context.Context) error {
	_, err := p.serve(ctx, "check", "")
	return err
}

func edge() domain.Record {
	return domain.Record{Authority: "edge-1", Spec: domain.Spec{
		Hostname: "edge-1.example.com", APIPort: 10201, Protocol: domain.HTTP,
		FrontendMode: domain.PortMode, PortRange: domain.PortRange{Start: 10205, End: 10300},
	}}
}

// worker is a running announcer.
type worker struct {
	// stop returns once Run has.
	stop func(cause error)
	log  bytes.Buffer
}

func start(t *testing.T, config application.AnnouncerConfig) *worker {
	t.Helper()
	w := &worker{}
	firstID := config.Record.InstanceID
	config.Record, config.Log = edge(), slog.New(slog.NewTextHandler(&w.log, nil))
	config.Record.InstanceID = firstID
	announcer, err := application.NewAnnouncer(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := announcer.Run(ctx); err != nil {
			t.Errorf("Run = %v, want nil", err)
		}
	})
	w.stop = func(cause error) {
		cancel(cause)
		running.Wait()
	}
	t.Cleanup(func() { w.stop(nil) })
	synctest.Wait()
	return w
}

// wantLogged stops the worker, so that its log holds still.
func (w *worker) wantLogged(t *testing.T, text string, want int) {
	t.Helper()
	w.stop(nil)
	if got := strings.Count(w.log.String(), text); got != want {
		t.Errorf("%q is logged %d times, want %d:\n%s", text, got, want, &w.log)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
