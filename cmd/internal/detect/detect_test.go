package detect

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var samples = flag.Int("samples", 3, "how many workers meet each fault")

const (
	// bystanders outlive every fault, so that no death is most of the fleet.
	bystanders = 4
	// The longest and the shortest period of anything that a fault could fall in step with.
	heartbeatPeriod = 10 * time.Second
	probePeriod     = time.Second
)

type fault struct {
	name    string
	inflict func(*harness.Worker)
}

var faults = [...]fault{
	{"crash", func(w *harness.Worker) { w.Signal(syscall.SIGKILL) }},
	{"hang", func(w *harness.Worker) { w.Pause() }},
	{"host dies", (*harness.Worker).KillHost},
	{"clean stop", func(w *harness.Worker) { w.Signal(syscall.SIGTERM) }},
}

// targets are in seconds, in the order of faults.
var targets = map[harness.Setup][]float64{
	harness.Sidecar:             {0.1, 4.5, 5, 0.1},
	harness.Bridge:              {0.1, 4.5, 5, 0.1},
	harness.SidecarBesidePython: {0.1, 4.5, 5, 0.1},
	harness.Announcer:           {5, 5, 5, 0.1},
	harness.StockBesidePython:   {0.1, 4.5, 13, 0.1},
	harness.StockDirect:         {0.1, 4.5, 13, 0.1},
}

// fleet is workers of one kind, and a subscriber to their status.
type fleet interface {
	start(name string) *harness.Worker
	// awaitAlive returns once the worker counts as alive, and is in its routine.
	awaitAlive(*harness.Worker)
	// loss is the first word that the subscriber had of the worker's end, if any.
	loss(*harness.Worker) (at time.Time, reason string, lost bool)
}

func TestMain(m *testing.M) { harness.Main(m) }

// BenchmarkDetection prints a table for each registry, and one for each peer. Run it
// with -benchtime 1x.
func BenchmarkDetection(b *testing.B) {
	for _, registry := range registries {
		b.Run(registry.name, func(b *testing.B) { rollcallTable(b, registry).fill(b) })
	}
	b.Run("Consul", func(b *testing.B) { consulTable(b).fill(b) })
	b.Run("Kubernetes", func(b *testing.B) { measureKubernetes(b) })
}

// fill measures all rows at once, and prints them.
func (t table) fill(b testing.TB) {
	eachRow := func(step func(*row)) {
		var running sync.WaitGroup
		for _, r := range t.rows {
			running.Go(func() { step(r) })
		}
		running.Wait()
	}
	if eachRow((*row).populate); !b.Failed() {
		eachRow(func(r *row) { r.measure(b) })
		t.print(os.Stdout)
	}
}

// row is the measurement of one fleet.
type row struct {
	name string
	// targets is nil if there are none.
	targets []float64
	fleet   fleet
	workers []*harness.Worker
	cells   [len(faults)]cell
}

// populate starts the workers at random moments of one heartbeat period.
func (r *row) populate() {
	size := bystanders + len(faults)**samples
	for i := range size {
		time.Sleep(rand.N(2 * heartbeatPeriod / time.Duration(size)))
		r.workers = append(r.workers, r.fleet.start(fmt.Sprint("worker-", i)))
	}
	rand.Shuffle(size, func(i, j int) { r.workers[i], r.workers[j] = r.workers[j], r.workers[i] })
	for _, w := range r.workers {
		r.fleet.awaitAlive(w)
	}
}

// measure inflicts one fault at a time, each on a worker of its own.
func (r *row) measure(t testing.TB) {
	for i, w := range r.workers[bystanders:] {
		time.Sleep(rand.N(probePeriod))
		column := i % len(faults)
		r.cells[column] = append(r.cells[column], timeLoss(t, r.fleet, w, faults[column]))
	}
	for _, w := range r.workers[:bystanders] {
		if _, reason, lost := r.fleet.loss(w); lost {
			t.Errorf("%s: the healthy %s was lost: %s", r.name, w.Authority, reason)
		}
	}
}
