package bench

import (
	"bytes"
	"time"
)

// ourTables hold everything that a first sync writes.
var ourTables = []string{"workers", "rollcall_workers", "rollcall_instances", "rollcall_events"}

// firstSync is by round, in milliseconds.
type firstSync struct {
	ours, rawRead, copyWorkers, copyAll figure
}

// measureFirstSync leaves the last round's coordinator running.
func (r *run) measureFirstSync(size, rounds int) (s firstSync) {
	for range rounds {
		if r.coordinator != nil {
			r.Stop()
		}
		r.coordinator = startCoordinator(r.t, r.program, r.postgres, r.store, size)
		s.ours = append(s.ours, r.firstSync)
		r.Pause() // its polls must not slow the floor
		s.rawRead = append(s.rawRead, r.timeRawRead(size))
		all := 0.0
		for i, table := range ourTables {
			if all += r.timeCopy(table); i == 0 {
				s.copyWorkers = append(s.copyWorkers, all)
			}
		}
		s.copyAll = append(s.copyAll, all)
		r.Resume()
	}
	// The pause may have cost it the lead, and has put the store in doubt.
	r.Await("a refresh", func() bool { _, err := r.Client.Refresh(r.t.Context(), true); return err == nil })
	return s
}

func (r *run) timeRawRead(size int) float64 {
	return timed(func() {
		if got := r.store.readAll(); got != size {
			r.t.Fatalf("the raw read found %d records, want %d", got, size)
		}
	})
}

// timeCopy loads a table's rows into an empty twin with the same indexes.
func (r *run) timeCopy(table string) float64 {
	var rows bytes.Buffer
	_, err := r.db.PgConn().CopyTo(r.t.Context(), &rows, "COPY "+table+" TO STDOUT")
	must(r.t, err)
	r.exec("CREATE TABLE twin (LIKE " + table + " INCLUDING ALL)")
	defer r.exec("DROP TABLE twin")
	return timed(func() {
		_, err := r.db.PgConn().CopyFrom(r.t.Context(), &rows, "COPY twin FROM STDIN")
		must(r.t, err)
	})
}

// timeBaseline is one poll of the plain design: a read and an upsert for each record.
func (r *run) timeBaseline() float64 {
	r.exec("CREATE TABLE twin (LIKE workers INCLUDING ALL)")
	defer r.exec("DROP TABLE twin")
	n := 0
	return timed(func() {
		r.store.readEach(func() {
			n++
			r.exec(`INSERT INTO twin (authority, hostname, frontend_mode, protocol, tls_listen, tls_advertised, api_port,
					available_slots, occupied_slots, port_range, nodes, accepted_traffics, filtered_apps_only, status)
				VALUES ($1, $2, 'PORT', 'HTTP', false, false, 10201, 96, 0, '{10205,10300}', 1, '{INTERACTIVE,INFERENCE}', false, 'ALIVE')
				ON CONFLICT (authority) DO UPDATE SET hostname = excluded.hostname, status = excluded.status, updated_at = now()`,
				authorityOf(n), authorityOf(n)+".proxy.example.com")
		})
	})
}

// measurePoll times whole refreshes, which add a request and its answer to a poll.
func (r *run) measurePoll(size int) (ours, raw figure) {
	for range rounds {
		ours = append(ours, timed(func() { r.post("mutation { refreshDiscovery { added } }") }))
		raw = append(raw, r.timeRawRead(size))
	}
	return ours, raw
}

// rowsWrittenByAPoll counts the rows, in any table, that the next timed poll writes.
func (r *run) rowsWrittenByAPoll() float64 {
	awaitListing := func() {
		listings := r.metric("rollcall_listings_total")
		r.Await("a poll", func() bool { return r.metric("rollcall_listings_total") > listings })
	}
	awaitListing()
	return float64(r.database.CountWrites(r.t, func() {
		awaitListing()
		time.Sleep(time.Second) // any write that the poll caused has had time to land
	}))
}

// measureSteadyState has each worker heartbeat once a minute, for three polls.
func (r *run) measureSteadyState(size int) (percentOfCore, resident float64) {
	const window = 30 * time.Second
	start, cpu := time.Now(), r.metric("process_cpu_seconds_total")
	for n := 0; time.Since(start) < window; n++ {
		r.store.beat(n)
		time.Sleep(time.Until(start.Add(time.Duration(n+1) * time.Minute / time.Duration(size))))
	}
	return 100 * (r.metric("process_cpu_seconds_total") - cpu) / time.Since(start).Seconds(), residentMiB(r.t, r.PID())
}
