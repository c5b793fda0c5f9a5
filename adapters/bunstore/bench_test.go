package bunstore

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// burst is the most authorities that the application sends in one update.
const burst = 5000

func syncFleet(b *testing.B, store *Store, fleet int) {
	for batch := range slices.Chunk(names(fleet), burst) {
		mustUpdate(b, store, joining, batch...)
	}
}

// BenchmarkFirstSync reports x-floor: its time over that of a COPY of the same rows.
func BenchmarkFirstSync(b *testing.B) {
	server := pgtest.Start(b, pgtest.Durable())
	for _, fleet := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(fleet), func(b *testing.B) {
			var floor time.Duration
			for b.Loop() {
				b.StopTimer()
				d := server.NewDatabase(b)
				store := prepared(b, Config{URL: d.URL()})
				b.StartTimer()
				syncFleet(b, store, fleet)
				b.StopTimer()
				floor += timeCopy(b, d, server.NewDatabase(b))
				ok(b, store.Close())
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(floor), "x-floor")
		})
	}
}

func timeCopy(b *testing.B, from, to pgtest.Database) (took time.Duration) {
	ok(b, prepared(b, Config{URL: to.URL()}).Close())
	source, target := from.Connect(b).PgConn(), to.Connect(b).PgConn()
	defer source.Close(b.Context())
	defer target.Close(b.Context())
	for _, table := range []string{"workers", "rollcall_workers", "rollcall_instances", "rollcall_events"} {
		var rows bytes.Buffer
		_, err := source.CopyTo(b.Context(), &rows, "COPY "+table+" TO STDOUT")
		ok(b, err)
		start := time.Now()
		_, err = target.CopyFrom(b.Context(), &rows, "COPY "+table+" FROM STDIN")
		ok(b, err)
		took += time.Since(start)
	}
	return took
}

// BenchmarkFleet measures at several sizes, straight after a first sync, when
// the planner has no statistics.
func BenchmarkFleet(b *testing.B) {
	server := pgtest.Start(b, pgtest.Durable())
	for _, fleet := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(fleet), func(b *testing.B) {
			d := server.NewDatabase(b)
			store := prepared(b, Config{URL: d.URL()})
			syncFleet(b, store, fleet)
			measureFleet(b, d, store, names(fleet))
		})
	}
}

func measureFleet(b *testing.B, d pgtest.Database, store *Store, authorities []string) {
	leadership, conn := lead(b, store), d.Connect(b)
	measure := func(name string, step func(b *testing.B) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(b, step(b))
			}
		})
	}
	// toggle has the workers leave and return in turn.
	toggle := func(authorities []string) func(*testing.B) error {
		return func(b *testing.B) error {
			mustUpdate(b, leadership, func(stored domain.Stored) domain.Outcome {
				if stored.Worker.Status == domain.Alive {
					return leaving(stored)
				}
				return joining(stored)
			}, authorities...)
			return nil
		}
	}
	some := authorities[:min(burst, len(authorities))]
	var heartbeats []ports.Heartbeat
	for _, authority := range some {
		heartbeats = append(heartbeats, ports.Heartbeat{InstanceRef: instance(authority).Ref()})
	}

	measure("page", func(b *testing.B) error {
		readFullPage(b, store, domain.WorkerQuery{Limit: 100, Filter: domain.WorkerFilter{
			Statuses: []domain.Status{domain.Alive}, Protocols: []domain.Protocol{domain.HTTP}, CanTakeApp: new(true),
		}})
		return nil
	})
	measure("drifted", func(b *testing.B) error { _, err := leadership.Drifted(b.Context()); return err })
	measure("census", func(b *testing.B) error { _, err := store.Census(b.Context()); return err })
	measure("overdue", func(b *testing.B) error {
		_, err := leadership.Overdue(b.Context(), time.Minute, time.Now())
		return err
	})
	measure("heartbeats", func(b *testing.B) error { return store.SaveHeartbeats(b.Context(), heartbeats) })
	measure("commit floor", func(b *testing.B) error {
		_, err := conn.Exec(b.Context(), "UPDATE rollcall_log SET refresh_ticket = $1", time.Now().UnixNano())
		return err
	})
	measure("one change", toggle(authorities[:1]))
	measure("burst", toggle(some))
}
