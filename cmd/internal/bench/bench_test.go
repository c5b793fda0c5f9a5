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

var (
	plotFile = flag.String("plot", "", "where to write the plot of latency against fleet size")
	maxFleet = flag.Int("max-fleet", 100_000, "the largest fleet to measure")
)

const (
	rounds        = 5
	headlineFleet = 10_000
	largestFleet  = 100_000
)

var fleetSizes = []int{100, 1000, headlineFleet, largestFleet}

func TestMain(m *testing.M) { harness.Main(m) }

// BenchmarkSideBySide prints a table for each store. Run it with -benchtime 1x.
func BenchmarkSideBySide(b *testing.B) {
	var consul *peer
	var curves []curve
	b.Run("Consul", func(b *testing.B) {
		consul = measureConsul(b, fleetSizes[:3])
		curves = append(curves, curve{name: consul.name, color: "#cc3311", points: medians(consul.join)})
	})
	for _, backend := range []struct {
		name, color string
		start       func(testing.TB) store
	}{{"Redis", "#0077bb", startRedis}, {"etcd", "#009988", startEtcd}} {
		b.Run(backend.name, func(b *testing.B) {
			r := &run{t: b, consul: consul, postgres: pgtest.Start(b, pgtest.Durable()), store: backend.start(b)}
			defer func() { r.results.print(os.Stdout, backend.name+" and PostgreSQL") }()
			joins, floors := r.measure()
			curves = append(curves,
				curve{name: "rollcall, " + backend.name, color: backend.color, points: medians(joins)},
				curve{name: "floor, " + backend.name, color: backend.color, points: medians(floors), dashed: true})
		})
	}
	if *plotFile != "" {
		must(b, os.WriteFile(*plotFile, []byte(plot(curves)), 0o644))
	}
}

func medians(bySize map[int]samples) map[int]float64 {
	points := map[int]float64{}
	for size, s := range bySize {
		points[size] = s.at(0.5).median()
	}
	return points
}

// run is the measurement of one store, on a fleet that grows.
type run struct {
	*coordinator
	t         testing.TB
	program   harness.Program
	postgres  *pgtest.Server
	store     store
	announcer ports.Announcer
	// consul is nil if it was left out.
	consul  *peer
	results table
	spent   int
}

// stage is what is measured at every fleet size.
type stage struct {
	latencies
	sync              firstSync
	page, countedPage figure
	resident          float64
}

func (r *run) measure() (joins, floors map[int]samples) {
	r.announcer = r.store.announcer(fleetGroup)
	joins, floors = map[int]samples{}, map[int]samples{}
	stages := map[int]*stage{}
	loaded := 1
	for _, size := range slices.DeleteFunc(slices.Clone(fleetSizes), func(size int) bool { return size > *maxFleet }) {
		if r.coordinator != nil {
			r.Stop()
			r.coordinator = nil
		}
		r.store.load(loaded, size)
		loaded = size
		s := r.measureStage(size)
		stages[size], joins[size], floors[size] = s, s.join, s.floorJoin
		switch size {
		case headlineFleet:
			r.measureHeadline(s)
		case largestFleet:
			r.compareSizes(stages)
		}
	}
	return joins, floors
}

func (r *run) measureStage(size int) *stage {
	s := &stage{sync: r.measureFirstSync(size, map[bool]int{false: 1, true: 3}[size >= headlineFleet])}
	if size >= headlineFleet {
		name := "First sync of " + thousands(size)
		r.results.compare(name, "ms", s.sync.ours, "read, COPY of `workers`", s.sync.rawRead.plus(s.sync.copyWorkers), atMost(2))
		r.results.compare(name, "ms", s.sync.ours, "read, COPY of all our rows", s.sync.rawRead.plus(s.sync.copyAll), atMost(2))
		r.results.compare(name, "ms", s.sync.ours, "baseline", repeat(1, r.timeBaseline), atLeast(4))
		poll, raw := r.measurePoll(size)
		r.results.compare("A poll of "+thousands(size)+" that finds nothing", "ms", poll, "raw read", raw, atMost(1.5))
	}
	if size == headlineFleet {
		r.results.state("Rows that such a poll writes", "", r.rowsWrittenByAPoll(), atMost(0))
	}
	if size >= headlineFleet {
		var cpu float64
		cpu, s.resident = r.measureSteadyState(size)
		goal := map[int]*target{headlineFleet: atMost(3)}[size]
		r.results.state(thousands(size)+" workers heartbeating each minute", "% of a core", cpu, goal)
	}
	s.page, s.countedPage = r.measurePage("eventCursor"), r.measurePage("count")
	s.latencies = r.measureLatency()
	return s
}

func (r *run) measureHeadline(s *stage) {
	for _, q := range []float64{0.5, 0.99} {
		join, leave := fmt.Sprintf("Join at 10,000, p%.0f", 100*q), fmt.Sprintf("Leave at 10,000, p%.0f", 100*q)
		r.results.compare(join, "ms", s.join.at(q), "floor", s.floorJoin.at(q), atMost(2))
		r.results.compare(leave, "ms", s.leave.at(q), "floor", s.floorLeave.at(q), atMost(2))
		if c := r.consul; c != nil {
			r.results.compare(join, "ms", s.join.at(q), c.name, c.join[headlineFleet].at(q), atLeast(100))
			r.results.compare(leave, "ms", s.leave.at(q), c.name, c.leave[headlineFleet].at(q), atLeast(100))
		}
	}
	if c := r.consul; c != nil {
		r.results.compare("Resident memory at 10,000", "MiB", figure{s.resident}, c.name, c.residentMiB, atMost(0.5))
	} else {
		r.results.state("Resident memory at 10,000", "MiB", s.resident, nil)
	}
	r.measureExodus()
	r.measureFanOut()
	if redis, ok := r.store.(*redisStore); ok {
		r.measureClutter(redis)
	}
}

// measureClutter leaves Redis as it found it.
func (r *run) measureClutter(redis *redisStore) {
	quiet, crash := r.measureLatency(), r.measureCrash()
	redis.clutter(1_000_000)
	const beside = " beside 1,000,000 other keys"
	cluttered := r.measureLatency()
	r.results.compare("Join"+beside+", p50", "ms", cluttered.join.at(0.5), "without", quiet.join.at(0.5), nil)
	r.results.compare("Join"+beside+", p99", "ms", cluttered.join.at(0.99), "without", quiet.join.at(0.99), nil)
	r.results.compare("From expiry to LOST"+beside, "ms", r.measureCrash(), "without", crash, nil)
	poll, raw := r.measurePoll(headlineFleet)
	r.results.compare("A poll of 10,000"+beside, "ms", poll, "raw read", raw, atMost(1.5))
	r.Stop()
	r.coordinator = nil
	redis.Do("FLUSHALL")
	redis.load(0, headlineFleet)
}

func (r *run) compareSizes(stages map[int]*stage) {
	largest, headline := stages[largestFleet], stages[headlineFleet]
	for _, q := range []float64{0.5, 0.99} {
		r.results.compare(fmt.Sprintf("Join at 100,000, p%.0f", 100*q), "ms", largest.join.at(q), "at 100", stages[100].join.at(q), atMost(1.5))
		r.results.compare(fmt.Sprintf("Leave at 100,000, p%.0f", 100*q), "ms", largest.leave.at(q), "at 100", stages[100].leave.at(q), atMost(1.5))
	}
	r.results.compare("First sync of 100,000 (linear is 10×)", "ms", largest.sync.ours, "of 10,000", headline.sync.ours, nil)
	r.results.compare("A filtered page of 100 at 100,000", "ms", largest.page, "at 1,000", stages[1000].page, atMost(2))
	r.results.compare("The same with `count`", "ms", largest.countedPage, "at 1,000", stages[1000].countedPage, atMost(2))
	r.results.state("Memory for each further worker", "KiB", (largest.resident-headline.resident)*1024/(largestFleet-headlineFleet), atMost(4))
}
