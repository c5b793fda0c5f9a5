package harness

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
)

// Secret is the API secret of every coordinator that the harness starts.
const Secret = "harness-api-secret-0123456789abcdef"

// Coordinator is a `rollcall coordinator` process, and a client with full access.
type Coordinator struct {
	*adaptertest.Process
	URL    string
	Client *client.Client
	// Program is what the next start runs.
	Program Program

	t    testing.TB
	args []string
}

// NewCoordinator picks an address and starts nothing, so that workers can be
// pointed at a coordinator that is down. Without --database it has a SQLite file.
func NewCoordinator(t testing.TB, args ...string) *Coordinator {
	t.Helper()
	return NewCoordinatorAt(t, "", args...)
}

// NewCoordinatorAt is NewCoordinator at another address than loopback, unless ip is empty.
func NewCoordinatorAt(t testing.TB, ip string, args ...string) *Coordinator {
	t.Helper()
	address := adaptertest.FreeAddrAt(t, ip)
	api, err := client.New(client.Config{URL: address, Token: Secret})
	if err != nil {
		t.Fatal(err)
	}
	defaults := []string{"coordinator", "--listen", address, "--api-secret", Secret, "--database", "sqlite:" + t.TempDir() + "/rollcall.db"}
	return &Coordinator{URL: "http://" + address, Client: api, t: t, args: slices.Concat(defaults, args)}
}

// StartCoordinator returns once the coordinator is ready.
func StartCoordinator(t testing.TB, args ...string) *Coordinator {
	t.Helper()
	c := NewCoordinator(t, args...)
	c.Start()
	return c
}

// Launch starts a process, with these arguments after the first ones, and waits
// only until it is live.
func (c *Coordinator) Launch(args ...string) {
	c.t.Helper()
	c.Process = c.Program.Start(c.t, slices.Concat(c.args, args)...)
	c.Await("the coordinator to be live", func() bool { return c.Probe("/health/livez") == http.StatusOK })
}

// Start is Launch, but waits until the coordinator is ready.
func (c *Coordinator) Start(args ...string) {
	c.t.Helper()
	c.Launch(args...)
	c.Await("the coordinator to be ready", func() bool { return c.Probe("/health/readyz") == http.StatusOK })
}

// Stop sends SIGTERM, and expects a clean exit and that no library has written past our logger.
func (c *Coordinator) Stop() {
	c.t.Helper()
	Terminate(c.t, c.Process)
	for line := range strings.Lines(c.Stderr()) {
		if !strings.HasPrefix(line, "time=") && !strings.HasPrefix(line, `{"time":`) {
			c.t.Errorf("the coordinator wrote a line that is no log entry: %s", line)
		}
	}
}

// Terminate sends SIGTERM, and expects a clean exit.
func Terminate(t testing.TB, process *adaptertest.Process) {
	t.Helper()
	process.Signal(syscall.SIGTERM)
	if status := process.Wait(); status != 0 {
		t.Fatalf("exit status after SIGTERM = %d, want 0", status)
	}
}

// Probe returns the status of a GET without a token, or 0 if there is no answer.
func (c *Coordinator) Probe(path string) int {
	reply, err := (&http.Client{Timeout: adaptertest.Patience}).Get(c.URL + path)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

// Metrics returns the value of each series.
func (c *Coordinator) Metrics() map[string]float64 {
	c.t.Helper()
	values := map[string]float64{}
	for line := range strings.SplitSeq(c.Call(http.MethodGet, "/metrics", nil), "\n") {
		name, text, _ := strings.Cut(line, " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = value
		}
	}
	return values
}

// Flags points a client command at the coordinator.
func (c *Coordinator) Flags(args ...string) []string {
	return slices.Concat(args[:1], []string{"--url", c.URL, "--token", Secret}, args[1:])
}

// AwaitWorker returns the worker once it has the status.
func (c *Coordinator) AwaitWorker(authority, status string) client.Worker {
	c.t.Helper()
	var worker *client.Worker
	c.Await(authority+" to be "+status, func() bool {
		worker, _ = c.Client.Worker(c.t.Context(), authority)
		return worker != nil && worker.Status == status
	})
	return *worker
}

// AwaitStatus returns the first discovery status that is as wanted.
func (c *Coordinator) AwaitStatus(what string, wanted func(client.Status) bool) (status client.Status) {
	c.t.Helper()
	c.Await(what, func() bool {
		var err error
		status, err = c.Client.Status(c.t.Context())
		return err == nil && wanted(status)
	})
	return status
}

// Recording is what a subscriber has seen.
type Recording struct {
	t        testing.TB
	mu       sync.Mutex // guards the rest
	events   []client.Event
	arrivals []time.Time
}

// Record subscribes to the events of these kinds, or of all, from now until the
// test ends. It resumes across restarts.
func (c *Coordinator) Record(kinds ...string) *Recording {
	c.t.Helper()
	cursor, err := c.Client.EventCursor(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	r := &Recording{t: c.t}
	ctx, cancel := context.WithCancel(c.t.Context())
	var watching sync.WaitGroup
	c.t.Cleanup(func() { cancel(); watching.Wait() })
	watching.Go(func() {
		err := c.Client.Watch(ctx, client.Watch{After: cursor, Kinds: kinds}, slog.New(slog.DiscardHandler), func(e client.Event) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events, r.arrivals = append(r.events, e), append(r.arrivals, time.Now())
			return nil
		})
		if ctx.Err() == nil {
			c.t.Errorf("the subscription ended: %v", err)
		}
	})
	return r
}

// Events returns those seen so far.
func (r *Recording) Events() []client.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// First returns the earliest event that is as wanted, if any has arrived, and when it did.
func (r *Recording) First(wanted func(client.Event) bool) (event client.Event, arrivedAt time.Time, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.events, wanted); i >= 0 {
		return r.events[i], r.arrivals[i], true
	}
	return event, arrivedAt, false
}

// Await returns the events once there are at least count.
func (r *Recording) Await(count int) []client.Event {
	r.t.Helper()
	adaptertest.Eventually(r.t, "the subscriber to catch up", func() bool { return len(r.Events()) >= count })
	return r.Events()
}
