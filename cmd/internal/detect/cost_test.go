package detect

import (
	"fmt"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const (
	// window spans two listings.
	window = 20 * time.Second
	// warmUp outlasts the batch in which the first heartbeats are saved.
	warmUp = 12 * time.Second
	// budgetedFleet is the size for which the cost has targets.
	budgetedFleet = 1000
)

// cost is what a coordinator spends during the window.
type cost struct{ percentOfCore, kibPerWorker, rowsWritten float64 }

func (c cost) plus(other cost, sign float64) cost {
	return cost{c.percentOfCore + sign*other.percentOfCore, c.kibPerWorker + sign*other.kibPerWorker, c.rowsWritten + sign*other.rowsWritten}
}

// BenchmarkCost prints what keepalives and probes add to a coordinator's work. The
// leader probes no worker that has only an announcer, so each has a fleet of its
// own. Run it with -benchtime 1x.
func BenchmarkCost(b *testing.B) {
	postgres := pgtest.Start(b)
	report := "\n### Cost to the coordinator\n\nWhat it spends more than one beside it, whose fleet goes without.\n\n" +
		"| Workers | | % of a core | KiB a worker | Rows written |\n|---|---|---|---|---|\n"
	for _, size := range []int{budgetedFleet, 10_000} {
		measure := func(name string, start func(testing.TB) (with, without subject)) (added cost, ok bool) {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				with, without := start(b)
				added = addedCost(b, size, with, without)
				report += fmt.Sprintf("| %d | %s | %.1f | %.1f | %.0f |\n", size, name, added.percentOfCore, added.kibPerWorker, added.rowsWritten)
				ok = !b.Failed()
			})
			return added, ok
		}
		probes, probed := measure("probes", func(t testing.TB) (subject, subject) {
			return startStockCrowd(t, postgres, size, true), startStockCrowd(t, postgres, size, false)
		})
		for _, registry := range registries {
			interval := max(time.Second, time.Duration(size/registry.keepalivesPerSecond)*time.Second)
			keepalives, kept := measure(fmt.Sprint("keepalives each ", interval, " on ", registry.name), func(t testing.TB) (subject, subject) {
				// The busy fleet comes last, so that it does not slow the other's start.
				without := startAnnouncerCrowd(t, postgres, registry, size, -1)
				return startAnnouncerCrowd(t, postgres, registry, size, interval), without
			})
			if probed && kept {
				report += sumRow(size, registry.name, probes.plus(keepalives, 1))
			}
		}
	}
	fmt.Print(report)
}

func sumRow(size int, registry string, sum cost) string {
	cell := func(value, target float64) string {
		if size != budgetedFleet {
			return fmt.Sprintf("%.1f", value)
		}
		return fmt.Sprintf("%.1f; %s", value, verdict(value, target))
	}
	return fmt.Sprintf("| %d | **both, on %s** | %s | %s | %s |\n", size, registry, cell(sum.percentOfCore, 15), cell(sum.kibPerWorker, 32), cell(sum.rowsWritten, 0))
}

// subject is a coordinator with a database to itself.
type subject struct {
	*harness.Coordinator
	database pgtest.Database
}

func startSubject(t testing.TB, database pgtest.Database, args ...string) subject {
	return subject{harness.StartCoordinator(t, append(args, "--database", database.URL())...), database}
}

func (s subject) awaitAlive(count int) {
	s.AwaitStatus(fmt.Sprint(count, " workers to be ALIVE"), func(status client.Status) bool { return status.AliveWorkers == count })
}

// addedCost watches both coordinators during one window, once they have warmed up.
func addedCost(t testing.TB, size int, with, without subject) cost {
	for _, s := range []subject{with, without} {
		s.awaitAlive(size)
		// Only a listing sees a heartbeat, and an announcer sends a second one as it connects.
		_, err := s.Client.Refresh(t.Context(), false)
		must(t, err)
	}
	time.Sleep(warmUp)
	var more, less cost
	more = with.spend(t, size, func() {
		less = without.spend(t, size, func() { time.Sleep(window) })
	})
	return more.plus(less, -1)
}

func (s subject) spend(t testing.TB, size int, during func()) (c cost) {
	c.rowsWritten = float64(s.database.CountWrites(t, func() {
		began, before := time.Now(), s.Metrics()
		during()
		after := s.Metrics()
		c.percentOfCore = 100 * (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]) / time.Since(began).Seconds()
		c.kibPerWorker = after["process_resident_memory_bytes"] / 1024 / float64(size)
		if events := after["rollcall_last_event"] - before["rollcall_last_event"]; events > 0 {
			t.Errorf("a fleet that should be steady had %.0f events", events)
		}
	}))
	return c
}
