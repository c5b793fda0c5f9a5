package bench

import (
	"context"
	"time"
)

const (
	samplesPerRound = 200
	warmUpSamples   = 30
	// breather lets each change meet an idle system, as real ones do.
	breather = time.Millisecond
)

// latencies run from the start of a worker's write until a subscriber has the event.
type latencies struct {
	join, leave, floorJoin, floorLeave samples
}

// newcomer returns the number of a worker that has never been seen.
func (r *run) newcomer() int { return r.newcomers(1) }

func (r *run) newcomers(count int) (first int) {
	r.spent += count
	return 10_000_000 + r.spent - count
}

// measureLatency takes turns with the floor, sample by sample.
func (r *run) measureLatency() (l latencies) {
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	ours, floor := newAudience(r.t), newAudience(r.t)
	defer ours.leave()
	defer floor.leave()
	ours.listen(ours.subscribe(r.coordinator, statusSubscription))
	deliver := floor.bareSockets(1)
	r.exec("CREATE TABLE IF NOT EXISTS floor_changes (seq bigserial PRIMARY KEY, change text)")
	r.store.watchFloor(ctx, func() {
		r.exec("INSERT INTO floor_changes (change) VALUES ($1)", string(sampleEvent))
		deliver()
	})

	for round := range rounds + 1 {
		count := samplesPerRound
		if round == 0 {
			count = warmUpSamples
		}
		var timings [4][]float64
		for range count {
			n := r.newcomer()
			record := recordOf(n)
			for i, sample := range []func() float64{
				func() float64 { return ours.time(1, func() { must(r.t, r.announcer.Announce(ctx, record, longTTL)) }) },
				func() float64 { return floor.time(1, func() { r.store.join(n) }) },
				func() float64 { return ours.time(1, func() { must(r.t, r.announcer.Withdraw(ctx, record)) }) },
				func() float64 { return floor.time(1, func() { r.store.leave(n) }) },
			} {
				time.Sleep(breather)
				timings[i] = append(timings[i], sample())
			}
		}
		if round > 0 {
			l.join, l.floorJoin = append(l.join, timings[0]), append(l.floorJoin, timings[1])
			l.leave, l.floorLeave = append(l.leave, timings[2]), append(l.floorLeave, timings[3])
		}
	}
	return l
}

// measureCrash returns how long after its record's expiry a worker is known to be LOST.
func (r *run) measureCrash() figure {
	const ttl = time.Second
	ours := newAudience(r.t)
	defer ours.leave()
	ours.listen(ours.subscribe(r.coordinator, statusSubscription))
	return repeat(rounds, func() float64 {
		return ours.time(2, func() { must(r.t, r.announcer.Announce(r.t.Context(), recordOf(r.newcomer()), ttl)) }) - milliseconds(ttl)
	})
}
