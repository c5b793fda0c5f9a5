package application_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

var simulations = flag.Int("simulations", 100, "how many seeds the simulation runs")

// Short timings keep the simulation quick; their ratios are the defaults'.
const (
	simBeat  = 2 * time.Second
	simTTL   = 3 * simBeat
	simGrace = 3 * time.Second
)

// step is one random event. The script is drawn beforehand, so a seed names it.
type step struct {
	Action string
	Worker int
	Skew   time.Duration
	Then   time.Duration
}

var scripts = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
	return step{
		Action: rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action"),
		Worker: rapid.IntRange(0, 8).Draw(t, "worker"),
		Skew:   rapid.SampledFrom([]time.Duration{0, -time.Hour, time.Hour}).Draw(t, "skew"),
		Then:   rapid.SampledFrom([]time.Duration{0, time.Millisecond, 300 * time.Millisecond, simBeat, 2 * simTTL}).Draw(t, "then"),
	}
}), 30, 60)

var actions = map[string]func(*simulation, step){
	"join":             (*simulation).join,
	"join too":         (*simulation).join,
	"join as well":     (*simulation).join,
	"crash":            func(s *simulation, at step) { s.end(at.Worker, false) },
	"leave":            func(s *simulation, at step) { s.end(at.Worker, true) },
	"restart":          func(s *simulation, at step) { s.end(at.Worker, false); s.join(at) },
	"lose hints":       func(s *simulation, _ step) { s.link.deaf.Store(!s.link.deaf.Load()) },
	"partial listings": func(s *simulation, _ step) { s.link.partial.Store(!s.link.partial.Load()) },
	"slow listings": func(s *simulation, at step) {
		s.link.listingTakes.Store(int64(at.Worker) * int64(100*time.Millisecond))
	},
	"lose replies":          func(s *simulation, at step) { s.coordinators()[at.Worker%2].store.loseReplies.Store(at.Skew != 0) },
	"depose":                func(s *simulation, _ step) { s.db.Depose() },
	"flush":                 func(s *simulation, _ step) { s.registry.Flush(); s.wait(simBeat) },
	"registry outage":       (*simulation).registryOutage,
	"database outage":       (*simulation).databaseOutage,
	"restart a coordinator": (*simulation).restartCoordinator,
}

// simulation is a fleet of nine workers, three of each kind, and two coordinators.
type simulation struct {
	*fleet
	nodes      [2]atomic.Pointer[node]
	subscriber recorder
	unfollow   func()
	origin     domain.Cursor
	running    map[int]process
	spells     map[string][]spell
	count      int
}

// The kinds of worker.
const (
	withTTL = iota
	withoutTTL
	registering
)

func kindOf(worker int) int { return worker % 3 }

type process struct {
	record domain.Record
	stop   func()
}

// spell is the life of one process. Many things happen at one instant of the fake
// clock, so its bounds are places in the log: it ran for events in (after, upTo].
type spell struct {
	instanceID  string
	after, upTo int64
	// hintLost means that only a listing could find it, and slowClock that its
	// record looked stale at first sight.
	hintLost, slowClock bool
}

func (s *simulation) head() domain.Cursor {
	board, err := s.db.Board(s.t.Context())
	s.must(err)
	return board.Span.Head
}

func (s *simulation) coordinators() []*node { return []*node{s.nodes[0].Load(), s.nodes[1].Load()} }

func (s *simulation) join(at step) {
	if _, running := s.running[at.Worker]; running {
		return
	}
	s.count++
	record := recordOf(fmt.Sprintf("edge-%d/%d", at.Worker, s.count))
	var id uuid.UUID
	kind := kindOf(at.Worker)
	heartbeat := []func(context.Context){
		withTTL: func(ctx context.Context) { _ = s.registry.Announce(ctx, record, simTTL) },
		withoutTTL: func(ctx context.Context) { // and with a clock of its own
			if _, err := s.registry.Probe(ctx); err == nil {
				s.registry.Put(memory.Entry{Record: record, HeartbeatAt: time.Now().Add(at.Skew)})
			}
		},
		registering: func(ctx context.Context) {
			for _, n := range s.coordinators() {
				if id == uuid.Nil {
					worker, _ := n.Register(ctx, record)
					id = worker.ID
				} else if _, err := n.Heartbeat(ctx, id, record.InstanceID); err == nil {
					return
				}
			}
		},
	}[kind]
	s.spells[record.Authority] = append(s.spells[record.Authority], spell{
		instanceID: record.InstanceID, after: s.head().Seq, upTo: math.MaxInt64,
		hintLost:  kind == withoutTTL || kind == withTTL && s.link.deaf.Load(),
		slowClock: kind == withoutTTL && at.Skew < 0,
	})
	s.running[at.Worker] = process{record, s.every(simBeat, heartbeat)}
}

func (s *simulation) end(worker int, politely bool) {
	p, running := s.running[worker]
	if !running {
		return
	}
	p.stop()
	delete(s.running, worker)
	spells := s.spells[p.record.Authority]
	spells[len(spells)-1].upTo = s.head().Seq
	if politely && kindOf(worker) == withTTL {
		s.withdraw(p.record.InstanceID)
	}
}

func (s *simulation) registryOutage(at step) {
	s.registry.Fail(errRefused)
	s.wait(time.Duration(at.Worker+1) * time.Second)
	s.registry.Fail(nil)
	s.wait(simBeat)
}

func (s *simulation) databaseOutage(at step) {
	for _, n := range s.coordinators() {
		n.store.down.Store(true)
	}
	s.wait(time.Duration(at.Worker+1) * time.Second)
	for _, n := range s.coordinators() {
		n.store.down.Store(false)
	}
}

// restartCoordinator also moves the subscriber, which resumes from its cursor.
func (s *simulation) restartCoordinator(at step) {
	s.unfollow()
	s.coordinators()[at.Worker%2].stop()
	s.nodes[at.Worker%2].Store(s.start())
	after := s.subscriber.cursor()
	if after.IsZero() {
		after = s.origin
	}
	s.unfollow = s.subscriber.follow(s.fleet, s.coordinators()[at.Worker%2], after)
}

func TestSimulatedFleetKeepsEveryPromise(t *testing.T) {
	for seed := range *simulations {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			script := scripts.Example(seed)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("script: %+v", script)
				}
			})
			withFleet(t, func(_ *testing.T, f *fleet) { simulate(f, script) }, func(c *application.CoordinatorConfig) {
				c.PollInterval, c.LossGrace, c.StaleAfter, c.DirectTimeout = time.Second, simGrace, 5*simBeat, simTTL
			})
		})
	}
}

func simulate(f *fleet, script []step) {
	s := &simulation{fleet: f, running: map[int]process{}, spells: map[string][]spell{}}
	s.nodes[0].Store(f.node)
	s.nodes[1].Store(f.start())
	s.origin = s.head()
	s.unfollow = s.subscriber.follow(f, s.coordinators()[1], s.origin)
	s.join(step{})
	for _, at := range script {
		actions[at.Action](s, at)
		f.wait(at.Then)
	}

	f.link.partial.Store(false)
	for _, n := range s.coordinators() {
		n.store.loseReplies.Store(false)
	}
	f.wait(10*simBeat + 4*simGrace)
	s.checkTableIsTheTruth()
	s.checkEventsReplayToTheTable()
	s.checkNoFalseLost()
	s.subscriber.expectWholeLog(f)
}

func (s *simulation) checkTableIsTheTruth() {
	for worker := range 9 {
		_, running := s.running[worker]
		row, _ := s.db.Row(fmt.Sprint("edge-", worker))
		if alive := row.Status == domain.Alive; alive != running || running && row.Nodes != 1 {
			s.t.Errorf("edge-%d: running %v, but its row is %q with %d nodes", worker, running, row.Status, row.Nodes)
		}
	}
	for _, n := range s.coordinators() {
		if status := n.Status(s.t.Context()); status.Health != domain.Healthy || status.Census.Alive != len(s.running) {
			s.t.Errorf("status = %+v, want %d workers and health", status, len(s.running))
		}
	}
}

func (s *simulation) checkEventsReplayToTheTable() {
	replayed := map[string]domain.Status{}
	for _, e := range s.events() {
		if row, _ := s.db.Row(e.Authority); e.From != replayed[e.Authority] || e.WorkerID != row.ID {
			s.t.Errorf("event %+v does not follow %q under id %v", e, replayed[e.Authority], row.ID)
		}
		replayed[e.Authority] = e.To
	}
	for authority := range s.spells {
		if row, _ := s.db.Row(authority); row.Status != replayed[authority] {
			s.t.Errorf("%s: events end in %q, the row in %q", authority, replayed[authority], row.Status)
		}
	}
}

// checkNoFalseLost allows no LOST while a process of that worker runs, unless the
// coordinator cannot have known of the process.
func (s *simulation) checkNoFalseLost() {
	for _, e := range s.events() {
		if e.Kind != domain.StatusEvent || e.To != domain.Lost {
			continue
		}
		for _, spell := range s.spells[e.Authority] {
			if spell.after < e.Cursor.Seq && e.Cursor.Seq <= spell.upTo && !s.unknownAt(spell, e.At) {
				s.t.Errorf("false LOST: %+v, during %+v", e, spell)
			}
		}
	}
}

// unknownAt is the one case of "What the rules cannot know", in
// docs/architecture.md, that the script can bring about: a replacement whose hint
// was lost, before a listing has shown it alive.
func (s *simulation) unknownAt(spell spell, at time.Time) bool {
	shown, beating := s.link.shownBy(spell.instanceID, at)
	return spell.hintLost && (!shown || spell.slowClock && !beating)
}
