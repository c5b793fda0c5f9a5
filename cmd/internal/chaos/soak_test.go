package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var soakFor = flag.Duration("soak", 0, "how long to churn in search of leaks")

const (
	soakWorkers = 300
	// warmUpEvents overfills the coordinator's memory of its latest 16,384 events,
	// which grows until then by design.
	warmUpEvents = 20_000
	warmUpPace   = 4 * time.Millisecond
	soakPace     = 25 * time.Millisecond
	soakSamples  = 120
	// maxGrowth is from the first quarter of the run to the last.
	maxGrowth = 0.10
)

// The collector's goal is a multiple of the live heap, without the heap's sawtooth.
var gauges = []string{"go_goroutines", "go_memstats_next_gc_bytes", "process_resident_memory_bytes", "process_open_fds"}

func TestLeaks(t *testing.T) {
	t.Run("are told from noise", leaksAreToldFromNoise)
	if *soakFor > 0 {
		t.Run("are absent under churn", soak)
	}
}

func soak(t *testing.T) {
	r := startRig(t, fullForm.timing, oneRedis, etcdOf(1))
	for name, transport := range transports {
		for home := range r.coordinators {
			r.subscribe(&subscriber{name: name, transport: transport, home: home})
			r.subscribe(&subscriber{name: name, transport: transport, home: home, hopEvery: 10})
		}
	}
	churn := r.churner()
	for r.coordinators[0].Metrics()["rollcall_last_event"] < warmUpEvents {
		churn(warmUpPace, time.Second)
	}
	churn(soakPace, 2*r.ttl) // the crashes of the warm-up expire

	series := map[*harness.Coordinator][]map[string]float64{}
	for range soakSamples {
		churn(soakPace, *soakFor/soakSamples)
		for _, c := range r.coordinators {
			series[c] = append(series[c], c.Metrics())
		}
	}
	leader, follower := r.roles()
	events := series[leader][soakSamples-1]["rollcall_last_event"] - series[leader][0]["rollcall_last_event"]
	fmt.Printf("%.0f events in %v; the median of each quarter:\n", events, *soakFor)
	if steps := float64(*soakFor / soakPace); events < steps/2 {
		t.Errorf("%.0f steps of churn caused only %.0f events", steps, events)
	}
	checkFlat(t, "leader", series[leader])
	checkFlat(t, "follower", series[follower])
}

// churner returns a function that starts or stops a random worker at each step.
// The authorities recur, since a worker's row is kept for good.
func (r *rig) churner() func(pace, span time.Duration) {
	paths := append([]string{directly}, r.storeURLs...)
	workers := make([]*worker, soakWorkers)
	for i := range workers {
		workers[i] = r.newWorker(fmt.Sprint("worker-", i), paths[i%len(paths)])
	}
	random := rand.New(rand.NewPCG(1, 1))
	return func(pace, span time.Duration) {
		steps := time.NewTicker(pace)
		defer steps.Stop()
		for range span / pace {
			<-steps.C
			switch w := workers[random.IntN(len(workers))]; {
			case w.stop == nil:
				w.start()
			case random.IntN(4) == 0:
				w.crash()
			default:
				w.leave()
			}
		}
	}
}

func checkFlat(t *testing.T, role string, samples []map[string]float64) {
	for _, gauge := range gauges {
		var values []float64
		for _, sample := range samples {
			values = append(values, sample[gauge])
		}
		medians, flat := trend(values)
		fmt.Printf("%-9s %-30s %10.0f\n", role, gauge, medians)
		if !flat {
			t.Errorf("the %s's %s is missing, or grew by more than %.0f%%", role, gauge, 100*maxGrowth)
		}
	}
}

// trend returns the median of each quarter of values.
func trend(values []float64) (medians []float64, flat bool) {
	for quarter := range slices.Chunk(values, len(values)/4) {
		medians = append(medians, slices.Sorted(slices.Values(quarter))[len(quarter)/2])
	}
	return medians, medians[0] > 0 && medians[3] <= medians[0]*(1+maxGrowth)
}

func leaksAreToldFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		value func(i int) int
		flat  bool
	}{
		"sawtooth": {func(i int) int { return 100 + 20*(i%5) }, true},
		"leak":     {func(i int) int { return 100 + 20*(i%5) + i/4 }, false},
		"missing":  {func(int) int { return 0 }, false},
	} {
		values := make([]float64, soakSamples)
		for i := range values {
			values[i] = float64(c.value(i))
		}
		if medians, flat := trend(values); flat != c.flat {
			t.Errorf("%s: flat = %v with medians %v, want %v", name, flat, medians, c.flat)
		}
	}
}
