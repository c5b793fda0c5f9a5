package bench

import (
	"bytes"
	"time"
)

// ourTables hold everything that a first sync writes.
var ourTables = []string{"workers", "rollcall_workers", "rollcall_instances", "rollcall_events"}

// firstSync is by round, in milliseconds.
type firstSync struct {
	ours, rawRead, copyAll figure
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
		for _, table := range ourTables {
			all += r.timeCopy(table)
		}
		s.copyAll = append(s.copyAll, all)
		r.Resume()
	}
	// The pause may have cost it the lead, and has put the store in doubt.
	r.Await("a refresh", func() bool { _, err := r.Client.Refresh(r.t.Context(), true); return err == nil })
	return s
}

func (r *run) compareFirstSync(size, rounds int) {
	s := r.measureFirstSync(size, rounds)
	r.results.compare("First sync of "+thousands(size), "ms", s.ours, "read, COPY of all our rows", s.rawRead.plus(s.copyAll), atMost(1.4))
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

// measureRefresh times whole refreshes, which add a request and its answer to a listing.
func (r *run) measureRefresh(rounds, size int) (ours, raw figure) {
	for range rounds {
		ours = append(ours, timed(func() { r.post("mutation { refreshDiscovery { added } }") }))
		raw = append(raw, r.timeRawRead(size))
	}
	return ours, raw
}

func (r *run) compareListing(size, rounds int) (raw figure) {
	ours, raw := r.measureRefresh(rounds, size)
	r.results.compare("A full listing of "+thousands(size)+" that finds nothing", "ms", ours, "raw read", raw, r.backend.refresh)
	return raw
}

// awaitPoll returns once the next timed poll has ended.
func (r *run) awaitPoll() {
	polls := func() float64 { return r.metric("rollcall_listings_total") + r.metric("rollcall_watch_checks_total") }
	for before := polls(); polls() == before; {
		time.Sleep(250 * time.Millisecond) // seldom, since a scrape would slow the poll
	}
}

// measureIdlePolls counts the rows, in any table, that timed polls write. It also returns
// how long each took, if they are checks of the watch.
func (r *run) measureIdlePolls() (rows float64, checks figure) {
	r.awaitPoll()
	rows = float64(r.database.CountWrites(r.t, func() {
		checks = repeat(2, func() float64 {
			r.awaitPoll()
			return 1000 * r.metric("rollcall_last_watch_check_duration_seconds")
		})
		time.Sleep(time.Second) // any write that a poll caused has had time to land
	}))
	return rows, checks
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
