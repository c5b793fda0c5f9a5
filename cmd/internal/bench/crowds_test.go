package bench

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	leavers     = 5000
	subscribers = 1000
)

// measureExodus has many workers say goodbye at once. The floor takes the same
// goodbyes, commits them together and writes each event to a socket.
func (r *run) measureExodus() {
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	ours, floor := newAudience(r.t), newAudience(r.t)
	defer ours.leave()
	defer floor.leave()
	ours.listen(ours.subscribe(r.coordinator, statusSubscription))
	deliver := floor.bareSockets(1)
	r.exec("CREATE TABLE floor_workers (LIKE workers INCLUDING ALL); CREATE TABLE floor_events (LIKE rollcall_events INCLUDING ALL)")
	var noticed atomic.Int64
	r.store.watchFloor(ctx, func() {
		switch noticed.Add(1) % (2 * leavers) {
		case leavers: // all have joined
			deliver()
		case 0:
			r.exec(`WITH lost AS (UPDATE floor_workers SET status = 'LOST', nodes = 0, updated_at = now() RETURNING id, authority)
				INSERT INTO floor_events SELECT row_number() OVER (), now(), id, authority, 'STATUS', 'ALIVE', 'LOST', 'UNREGISTERED', '', '', '' FROM lost`)
			for range leavers {
				deliver()
			}
		}
	})

	floorAnnouncer := r.store.announcer(floorGroup)
	var took, floorTook figure
	for start := time.Now(); len(took) < 3 && time.Since(start) < 20*time.Second; { // one round of etcd's is longer
		first := r.newcomers(leavers)
		join := func(a ports.Announcer) func() {
			return func() {
				inParallel(r.t, first, first+leavers, func(n int) error { return a.Announce(ctx, recordOf(n), longTTL) })
			}
		}
		leave := func(a ports.Announcer) func() {
			return func() {
				inParallel(r.t, first, first+leavers, func(n int) error { return a.Withdraw(ctx, recordOf(n)) })
			}
		}
		ours.time(leavers, join(r.announcer))
		r.exec("TRUNCATE floor_workers, floor_events")
		r.exec("INSERT INTO floor_workers SELECT * FROM workers WHERE authority >= $1 AND status = 'ALIVE'", authorityOf(first))
		floor.time(1, join(floorAnnouncer))
		took = append(took, ours.time(leavers, leave(r.announcer)))
		floorTook = append(floorTook, floor.time(leavers, leave(floorAnnouncer)))
	}
	r.results.compare("5,000 workers leave at once, until the last event", "ms", took, "floor", floorTook, atMost(2))
}

// measureFanOut times one change from the worker's write to the last subscriber.
func (r *run) measureFanOut() {
	ours, floor, stalled := newAudience(r.t), newAudience(r.t), newAudience(r.t)
	defer ours.leave()
	defer floor.leave()
	defer stalled.leave()
	broadcast := floor.bareSockets(subscribers)
	for _, conn := range ours.subscribeMany(r.coordinator, statusSubscription, subscribers) {
		ours.listen(conn)
	}
	measure := func() (took, floorTook samples) {
		for range rounds {
			var round, floorRound []float64
			for range 20 {
				record := recordOf(r.newcomer())
				time.Sleep(breather)
				round = append(round, ours.time(subscribers, func() { must(r.t, r.announcer.Announce(r.t.Context(), record, longTTL)) }))
				ours.time(subscribers, func() { must(r.t, r.announcer.Withdraw(r.t.Context(), record)) })
				time.Sleep(breather)
				floorRound = append(floorRound, floor.time(subscribers, broadcast))
			}
			took, floorTook = append(took, round), append(floorTook, floorRound)
		}
		return took, floorTook
	}
	took, floorTook := measure()
	r.results.compare("One change to the last of 1,000 subscribers, p50", "ms", took.at(0.5), "bare broadcast", floorTook.at(0.5), atMost(3))

	// Asking for the whole log and reading none of it fills the socket.
	var log string
	must(r.t, r.db.QueryRow(r.t.Context(), "SELECT name FROM rollcall_log").Scan(&log))
	stalled.subscribe(r.coordinator, `subscription { workerStatusChanged(after: "`+log+`-0") { cursor worker {`+plainFields+`} } }`)
	beside, _ := measure()
	r.results.compare("The same beside a stalled subscriber", "ms", beside.at(0.5), "without", took.at(0.5), nil)
}
