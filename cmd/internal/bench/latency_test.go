package bench

import (
	"context"
	"math/rand/v2"
	"slices"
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
	join, leave, floorJoin, floorLeave, peerJoin, peerLeave samples
}

// newcomer returns the number of a worker that has never been seen.
func (r *run) newcomer() int { return r.newcomers(1) }

func (r *run) newcomers(count int) (first int) {
	r.spent += count
	return 10_000_000 + r.spent - count
}

// measureLatency takes turns with the floor and any peer, sample by sample, in
// random order: each leaves the caches, and some work, to the one after it.
func (r *run) measureLatency(peer *kubernetes) (l latencies) {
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

	type turn struct {
		timings  *samples
		audience *audience
		change   func(n int)
	}
	joins := []turn{
		{&l.join, ours, func(n int) { must(r.t, r.announcer.Announce(ctx, recordOf(n), longTTL)) }},
		{&l.floorJoin, floor, r.store.join},
	}
	leaves := []turn{
		{&l.leave, ours, func(n int) { must(r.t, r.announcer.Withdraw(ctx, recordOf(n))) }},
		{&l.floorLeave, floor, r.store.leave},
	}
	if peer != nil {
		watcher := peer.watcher(ctx)
		joins = append(joins, turn{&l.peerJoin, watcher, func(n int) { must(r.t, peer.join(n)) }})
		leaves = append(leaves, turn{&l.peerLeave, watcher, func(n int) { must(r.t, peer.leave(n)) }})
	}
	turns := slices.Concat(joins, leaves)
	measureRound := func(count int) [][]float64 {
		timings := make([][]float64, len(turns))
		for range count {
			n := r.newcomer()
			for _, first := range []int{0, len(joins)} {
				for _, i := range rand.Perm(len(joins)) {
					i += first
					time.Sleep(breather)
					timings[i] = append(timings[i], turns[i].audience.time(1, func() { turns[i].change(n) }))
				}
			}
		}
		return timings
	}
	measureRound(warmUpSamples)
	for range rounds {
		for i, timings := range measureRound(samplesPerRound) {
			*turns[i].timings = append(*turns[i].timings, timings)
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
