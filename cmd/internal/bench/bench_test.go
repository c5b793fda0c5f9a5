package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/ports"
)

var maxFleet = flag.Int("max-fleet", headlineFleet, "the largest fleet to measure, up to 100000")

const (
	rounds        = 5
	headlineFleet = 10_000
	largestFleet  = 100_000
)

var fleetSizes = []int{100, headlineFleet, largestFleet}

func TestMain(m *testing.M) { harness.Main(m) }

// backend is a registry, with the targets that depend on it.
type backend struct {
	name  string
	start func(testing.TB) store
	// besidePeer is the target for a join, and refresh that for a full listing.
	besidePeer, refresh *target
}

var backends = []backend{{"Redis", startRedis, atLeast(1.5), atMost(1.3)}, {"etcd", startEtcd, atMost(1.25), nil}}

// BenchmarkSideBySide prints a table for each registry. Run it with -benchtime 1x.
func BenchmarkSideBySide(b *testing.B) {
	var consul footprint
	b.Run("Consul", func(b *testing.B) { consul = measureConsul(b) })
	for _, backend := range backends {
		b.Run(backend.name, func(b *testing.B) {
			r := &run{t: b, backend: backend, consul: consul, postgres: pgtest.Start(b, pgtest.Durable()), store: backend.start(b)}
			defer func() { r.results.print(os.Stdout, backend.name+" and PostgreSQL") }()
			r.measure()
		})
	}
}

// run is the measurement of one registry, on a fleet that grows.
type run struct {
	*coordinator
	t         testing.TB
	backend   backend
	program   harness.Program
	postgres  *pgtest.Server
	store     store
	announcer ports.Announcer
	// consul is zero if it was left out.
	consul  footprint
	results table
	spent   int
}

// stage is what is measured at every fleet size.
type stage struct {
	latencies
	page, countedPage figure
	resident          float64
}

func (r *run) measure() {
	r.announcer = r.store.announcer(fleetGroup)
	var smallest, headline *stage
	loaded := 1
	for _, size := range slices.DeleteFunc(slices.Clone(fleetSizes), func(size int) bool { return size > *maxFleet }) {
		if r.coordinator != nil {
			r.Stop()
			r.coordinator = nil
		}
		r.store.load(loaded, size)
		loaded = size
		switch s := r.measureStage(size); size {
		case headlineFleet:
			headline = s
			r.compareSizes(size, s, smallest)
			r.measureHeadline(s)
		case largestFleet:
			r.compareSizes(size, s, smallest)
			r.results.state("Memory for each further worker", "KiB", (s.resident-headline.resident)*1024/(largestFleet-headlineFleet), atMost(4))
		default:
			smallest = s
		}
	}
}

func (r *run) measureStage(size int) *stage {
	s, fleet := &stage{}, thousands(size)
	if size < headlineFleet {
		r.measureFirstSync(size, 1)
	} else {
		repeats := max(1, 3*headlineFleet/size)
		r.compareFirstSync(size, repeats)
		raw := r.compareListing(size, 3*repeats)
		rows, checks := r.measureIdlePolls()
		if checks.median() > 0 {
			r.results.compare("An idle poll of "+fleet, "ms", checks, "raw read", figure{raw.median()}, atMost(0.1))
		}
		r.results.state("Rows that idle polls of "+fleet+" write", "", rows, atMost(0))
		var cpu float64
		cpu, s.resident = r.measureSteadyState(size)
		r.results.state(fleet+" workers heartbeating each minute", "% of a core", cpu, map[int]*target{headlineFleet: atMost(3)}[size])
	}
	s.page, s.countedPage = r.measurePage("eventCursor"), r.measurePage("count")
	s.latencies = r.measureLatency(nil)
	return s
}

func (r *run) measureHeadline(s *stage) {
	r.measureBesideKubernetes()
	r.results.state("Resident memory at 10,000", "MiB", s.resident, nil)
	if c := r.consul; c.name != "" {
		r.results.compare("The same", "MiB", figure{s.resident}, c.name, figure{c.resident}, atMost(0.5))
	}
	r.measureExodus()
	r.measureFanOut()
	if redis, ok := r.store.(*redisStore); ok {
		r.measureClutter(redis)
	}
}

func (r *run) measureBesideKubernetes() {
	peer := startKubernetes(r.t, headlineFleet)
	defer peer.Stop()
	l := r.measureLatency(peer)
	for _, q := range []float64{0.5, 0.99} {
		join, leave := fmt.Sprintf("Join at 10,000, p%.0f", 100*q), fmt.Sprintf("Leave at 10,000, p%.0f", 100*q)
		r.results.compare(join, "ms", l.join.at(q), peer.Name, l.peerJoin.at(q), r.backend.besidePeer)
		r.results.compare(leave, "ms", l.leave.at(q), peer.Name, l.peerLeave.at(q), nil)
		r.results.compare(join, "ms", l.join.at(q), "floor", l.floorJoin.at(q), nil)
		r.results.compare(leave, "ms", l.leave.at(q), "floor", l.floorLeave.at(q), nil)
	}
}

// measureClutter leaves Redis as it found it.
func (r *run) measureClutter(redis *redisStore) {
	quiet, crash := r.measureLatency(nil), r.measureCrash()
	redis.clutter(1_000_000)
	const beside = " beside 1,000,000 other keys"
	cluttered := r.measureLatency(nil)
	r.results.compare("Join"+beside+", p50", "ms", cluttered.join.at(0.5), "without", quiet.join.at(0.5), nil)
	r.results.compare("Join"+beside+", p99", "ms", cluttered.join.at(0.99), "without", quiet.join.at(0.99), nil)
	r.results.compare("From expiry to LOST"+beside, "ms", r.measureCrash(), "without", crash, nil)
	poll, raw := r.measureRefresh(rounds, headlineFleet)
	r.results.compare("A full listing of 10,000"+beside, "ms", poll, "raw read", raw, r.backend.refresh)
	r.Stop()
	r.coordinator = nil
	redis.Do("FLUSHALL")
	redis.load(0, headlineFleet)
}

func (r *run) compareSizes(size int, s, smallest *stage) {
	at := " at " + thousands(size)
	for _, q := range []float64{0.5, 0.99} {
		r.results.compare(fmt.Sprintf("Join%s, p%.0f", at, 100*q), "ms", s.join.at(q), "at 100", smallest.join.at(q), atMost(1.5))
		r.results.compare(fmt.Sprintf("Leave%s, p%.0f", at, 100*q), "ms", s.leave.at(q), "at 100", smallest.leave.at(q), atMost(1.5))
	}
	r.results.compare("The floor's join"+at+", p99", "ms", s.floorJoin.at(0.99), "at 100", smallest.floorJoin.at(0.99), nil)
	r.results.compare("A filtered page of 100"+at, "ms", s.page, "at 100", smallest.page, atMost(2))
	r.results.compare("The same with `count`", "ms", s.countedPage, "at 100", smallest.countedPage, nil)
}

// BenchmarkOnePart repeats one measurement of [BenchmarkSideBySide], for tuning.
func BenchmarkOnePart(b *testing.B) {
	parts := map[string]func(*run){
		"join":   func(r *run) { r.measureFirstSync(headlineFleet, 1); r.measureBesideKubernetes() },
		"exodus": func(r *run) { r.measureFirstSync(headlineFleet, 1); r.measureExodus() },
		"sync":   func(r *run) { r.compareFirstSync(headlineFleet, rounds) },
		"poll":   func(r *run) { r.measureFirstSync(headlineFleet, 1); r.compareListing(headlineFleet, 10*rounds) },
	}
	for name, measure := range parts {
		for _, backend := range backends {
			b.Run(name+"/"+backend.name, func(b *testing.B) {
				r := &run{t: b, backend: backend, postgres: pgtest.Start(b, pgtest.Durable()), store: backend.start(b)}
				r.announcer = r.store.announcer(fleetGroup)
				r.store.load(1, headlineFleet)
				measure(r)
				r.results.print(os.Stdout, backend.name+" and PostgreSQL")
			})
		}
	}
}
