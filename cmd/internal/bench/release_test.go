package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/compattest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// BenchmarkBesideTheLastRelease prints a table for each registry. Run it with -benchtime 1x.
func BenchmarkBesideTheLastRelease(b *testing.B) {
	release := compattest.Latest(b)
	programs := [2]harness.Program{harness.ThisBuild, release.Program(b)}
	for name, start := range map[string]func(testing.TB) store{"Redis": startRedis, "etcd": startEtcd} {
		b.Run(name, func(b *testing.B) {
			postgres := pgtest.Start(b, pgtest.Durable())
			var sides [2]*side
			for i, program := range programs {
				sides[i] = &side{run: &run{t: b, postgres: postgres, store: start(b), program: program}}
				sides[i].announcer = sides[i].store.announcer(fleetGroup)
				sides[i].store.load(1, headlineFleet)
			}
			// The two take turns, and each goes first in every other round.
			for round := range rounds {
				sides[round%2].measureRound()
				sides[1-round%2].measureRound()
			}
			var results table
			ours, theirs, against := sides[0], sides[1], filepath.Base(string(release))
			results.compare("First sync of 10,000", "ms", ours.firstSync, against, theirs.firstSync, atMost(1.25))
			results.compare("Join at 10,000, p50", "ms", ours.join.at(0.5), against, theirs.join.at(0.5), atMost(1.5))
			results.compare("Leave at 10,000, p50", "ms", ours.leave.at(0.5), against, theirs.leave.at(0.5), atMost(1.5))
			results.compare("Resident memory at 10,000", "MiB", ours.resident, against, theirs.resident, atMost(1))
			results.print(os.Stdout, name+" and PostgreSQL")
		})
	}
}

// side is one binary's figures, by round.
type side struct {
	*run
	firstSync, resident figure
	join, leave         samples
}

// measureRound starts a coordinator on a new database, and stops it again.
func (s *side) measureRound() {
	s.coordinator = startCoordinator(s.t, s.program, s.postgres, s.store, headlineFleet)
	defer s.Stop()
	s.firstSync = append(s.firstSync, s.coordinator.firstSync)

	subscriber := newAudience(s.t)
	defer subscriber.leave()
	subscriber.listen(subscriber.subscribe(s.coordinator, statusSubscription))
	var join, leave []float64
	for range warmUpSamples + samplesPerRound {
		ctx, record := s.t.Context(), recordOf(s.newcomer())
		time.Sleep(breather)
		join = append(join, subscriber.time(1, func() { must(s.t, s.announcer.Announce(ctx, record, longTTL)) }))
		time.Sleep(breather)
		leave = append(leave, subscriber.time(1, func() { must(s.t, s.announcer.Withdraw(ctx, record)) }))
	}
	s.join, s.leave = append(s.join, join[warmUpSamples:]), append(s.leave, leave[warmUpSamples:])
	_, resident := s.measureSteadyState(headlineFleet)
	s.resident = append(s.resident, resident)
}
