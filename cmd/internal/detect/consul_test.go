package detect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/consultest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// The check has the interval and the timeout of rollcall's probe.
const (
	checkedService = `service { name = "worker", check { http = "` + harness.StatusURL + `", interval = "1s", timeout = "3s" } }`
	bareService    = `service { name = "worker" }`
)

// consulFleet has an agent on each host, with Consul's default gossip.
type consulFleet struct {
	t       testing.TB
	network *nettest.Network
	server  *consultest.Server
	// checked gives each agent a worker to check. Otherwise the agent stands for the worker.
	checked bool

	mu sync.Mutex // guards the maps, which are by node
	// passed has the nodes that have passed every check at some time.
	passed map[string]bool
	losses map[string]consulLoss
}

type consulLoss struct {
	at     time.Time
	reason string
}

// consulEntry is one node of the service.
type consulEntry struct {
	Node   struct{ Node string }
	Checks []struct{ CheckID, Status string }
}

func consulTable(t testing.TB) table {
	checked, bare := startConsul(t, true), startConsul(t, false)
	return table{checked.server.Name, []*row{
		{name: "an agent that checks its worker each second", fleet: checked},
		{name: "the agent's own process", fleet: bare},
	}}
}

func startConsul(t testing.TB, checked bool) *consulFleet {
	network := nettest.Start(t)
	f := &consulFleet{
		t: t, network: network, server: consultest.Start(t, network.Hub()), checked: checked,
		passed: map[string]bool{}, losses: map[string]consulLoss{},
	}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	ctx := t.Context()
	watching.Go(func() {
		if err := f.watch(ctx); ctx.Err() == nil {
			t.Errorf("watch Consul: %v", err)
		}
	})
	return f
}

func (f *consulFleet) start(name string) *harness.Worker {
	w := &harness.Worker{Authority: name, Host: f.network.AddHost()}
	if f.checked {
		w.Process = harness.StartStockWorker(f.t, w.Host)
		w.Helper = w.Host.Start(f.server.Agent(name, w.Host.IP, checkedService))
	} else {
		w.Process = w.Host.Start(f.server.Agent(name, w.Host.IP, bareService))
	}
	return w
}

func (f *consulFleet) awaitAlive(w *harness.Worker) {
	w.Await(w.Authority+" to pass in Consul", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.passed[w.Authority]
	})
}

func (f *consulFleet) loss(w *harness.Worker) (time.Time, string, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	loss, lost := f.losses[w.Authority]
	return loss.at, loss.reason, lost
}

// watch follows the service with blocking queries, until one fails.
func (f *consulFleet) watch(ctx context.Context) error {
	for index := "0"; ; {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(f.server.URL, "/v1/health/service/worker?stale&index=", index), nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		at := time.Now()
		var entries []consulEntry
		err = json.NewDecoder(response.Body).Decode(&entries)
		if response.Body.Close(); err != nil {
			return err
		}
		f.note(entries, at)
		index = response.Header.Get("X-Consul-Index")
	}
}

func (f *consulFleet) note(entries []consulEntry, at time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range entries {
		if entry.failure() == "" {
			f.passed[entry.Node.Node] = true
		}
	}
	for node := range f.passed {
		reason := "left"
		if i := slices.IndexFunc(entries, func(e consulEntry) bool { return e.Node.Node == node }); i >= 0 {
			reason = entries[i].failure()
		}
		if _, known := f.losses[node]; reason != "" && !known {
			f.losses[node] = consulLoss{at, reason}
		}
	}
}

// failure is the id of a check that does not pass, if there is one.
func (e consulEntry) failure() string {
	for _, check := range e.Checks {
		if check.Status != "passing" {
			return check.CheckID
		}
	}
	return ""
}
