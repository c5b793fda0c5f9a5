package porttest

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var leadershipCases = map[string]func(*storeCase){
	"there is one leader at a time":                 (*storeCase).oneLeader,
	"a former leader cannot write":                  (*storeCase).formerLeader,
	"a leader inherits what earlier ones remember":  (*storeCase).leaderState,
	"the board follows reports and refresh tickets": (*storeCase).boardAndReport,
	"a listener hears of other stores' changes":     (*storeCase).listening,
	"drift is reported until an update has seen it": (*storeCase).drift,
	"silent instances and expired cordons fall due": (*storeCase).overdue,
	"pruning stops at the first event to be kept":   (*storeCase).pruning,
	"only a sink's next event can be skipped":       (*storeCase).skipping,
}

func hasEnded(l ports.Leadership) bool {
	select {
	case <-l.Lost():
		return true
	default:
		return false
	}
}

func (c *storeCase) oneLeader() {
	first := c.lead(c.Store)
	for _, store := range []ports.Database{c.Store, c.Peer} {
		if _, err := store.Lead(c.Context()); !errors.Is(err, ports.ErrNotLeader) {
			c.Errorf("a second Lead: got %v, want ErrNotLeader", err)
		}
	}
	commit, err := first.Update(c.Context(), []string{"a"}, c.decide(map[string]domain.Intent{"a": seenIntent(portInstance("a", domain.SourceRedis))}))
	c.ok(err)
	c.equal("the leader's changes", len(commit.Changes), 1)
	c.equal("lost before resigning", hasEnded(first), false)

	first.Resign()
	c.equal("lost after resigning", hasEnded(first), true)
	second := c.lead(c.Peer)
	first.Resign()
	c.ok(second.Remember(c.Context(), ports.Memo{}))
}

func (c *storeCase) formerLeader() {
	c.join(portInstance("a", domain.SourceRedis))
	former := c.lead(c.Store)
	former.Resign()
	c.lead(c.Peer)
	board, ctx := c.board(), c.Context()

	_, updateErr := former.Update(ctx, []string{"a"}, c.decide(map[string]domain.Intent{"a": {Retire: true}}))
	for method, err := range map[string]error{
		"Update":   updateErr,
		"Remember": former.Remember(ctx, ports.Memo{Report: &domain.Report{}}),
		"Pulse":    former.Pulse(ctx, []time.Time{c.now}),
		"Prune":    former.Prune(ctx, c.now.Add(time.Hour)),
	} {
		if !errors.Is(err, ports.ErrNotLeader) {
			c.Errorf("%s: got %v, want ErrNotLeader", method, err)
		}
	}
	c.equal("board", c.board(), board)
}

func (c *storeCase) leaderState() {
	kept, gone := portInstance("a", domain.SourceRedis), portInstance("a", domain.SourceEtcd)
	c.join(kept, gone, portInstance("a", domain.SourceDirect))
	c.leave(gone)
	held := domain.BackendMemory{
		Backend: "held", Identity: domain.RegistryIdentity{Name: hostileText, Revision: 1 << 40}, Failing: true, HoldUntil: c.now, HoldReason: hostileText,
	}
	stale := func(backend, id string, beat int64) domain.StaleVerdict {
		return domain.StaleVerdict{Backend: backend, InstanceID: id, Beat: beat}
	}
	first := c.lead(c.Store)
	for _, memo := range []ports.Memo{
		{
			Backends: []domain.BackendMemory{held, {Backend: "healed", Failing: true, HoldUntil: c.now}, {Backend: "old"}},
			Stale:    []domain.StaleVerdict{stale("held", "1", 1), stale("held", "2", 2), stale("healed", "2", 3), stale("old", "1", 4)},
			Progress: map[string]domain.Cursor{"one": {Log: "x", Seq: 1}, "two": {Log: "x", Seq: 2}},
		},
		{
			Backends: []domain.BackendMemory{{Backend: "healed"}}, Forget: []string{"old"},
			Stale: []domain.StaleVerdict{stale("held", "1", 5), stale("held", "1", 6)}, Pardoned: []domain.StaleVerdict{stale("held", "2", 99)},
			Progress: map[string]domain.Cursor{"two": {Log: "y", Seq: 3}},
		},
		{},
	} {
		c.ok(first.Remember(c.Context(), memo))
	}
	first.Resign()

	got, err := c.lead(c.Peer).Inherit(c.Context())
	c.ok(err)
	c.equal("the clock's distance from ours", time.Since(got.Now).Round(time.Hour), time.Duration(0))
	c.equal("instances", got.Instances, []domain.InstanceRef{kept.Ref()})
	c.sameSet("backends", got.Backends, []domain.BackendMemory{held, {Backend: "healed"}})
	c.sameSet("verdicts", got.Stale, []domain.StaleVerdict{stale("held", "1", 6), stale("healed", "2", 3)})
	c.equal("progress", got.Progress, map[string]domain.Cursor{"one": {Log: "x", Seq: 1}, "two": {Log: "y", Seq: 3}})
}

func (c *storeCase) boardAndReport() {
	report := func() domain.Report {
		report, err := c.Peer.Report(c.Context())
		c.ok(err)
		return report
	}
	c.equal("first report", report(), domain.Report{})
	want := domain.Report{
		ServiceGroup: "group", Backends: []domain.BackendStatus{{Source: domain.SourceRedis, LastSuccessAt: c.now}},
		Rejected: []domain.RejectedRecord{{Key: hostileText + "\x00", Since: c.now}}, RejectedCount: 7,
		Refresh: domain.RefreshOutcome{Ticket: 2, Tally: domain.Tally{Lost: 1}},
	}
	leadership := c.lead(c.Store)
	for _, memo := range []ports.Memo{{Report: &domain.Report{WriteError: "old"}}, {Report: &want}, {}} {
		c.ok(leadership.Remember(c.Context(), memo))
	}
	c.equal("report", report(), want)

	for i, force := range []bool{false, true, false} {
		ticket, err := c.Peer.RequestRefresh(c.Context(), force)
		c.ok(err)
		c.equal("ticket", ticket, int64(i+1))
	}
	c.ok(leadership.Pulse(c.Context(), []time.Time{c.now}))
	board := c.board()
	c.equal("board", board, ports.Board{Span: board.Span, ReportVersion: 2, RefreshTicket: 3, ForceTicket: 2})
}

func (c *storeCase) listening() {
	leadership := c.lead(c.Store)
	signals, ended := make(chan ports.Signal, 16), make(chan error, 1)
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	go func() { ended <- c.Peer.Listen(ctx, func(signal ports.Signal) { signals <- signal }) }()
	hear := func(what string, want ports.Signal) {
		select {
		case got := <-signals:
			c.equal(what, got, want)
		case err := <-ended:
			c.Fatalf("Listen returned %v before %s", err, what)
		case <-time.After(storePatience):
			c.Fatalf("heard nothing of %s", what)
		}
	}
	hear("the start", ports.Signal{})
	if c.Peer != c.Store {
		c.join(portInstance("a", domain.SourceRedis))
		hear("an event", ports.Signal{})
		_, err := c.Store.RequestRefresh(ctx, false)
		c.ok(err)
		hear("a refresh request", ports.Signal{})
		c.ok(leadership.Remember(ctx, ports.Memo{Report: &domain.Report{}}))
		hear("a report", ports.Signal{})
		c.ok(leadership.Prune(ctx, c.now.Add(time.Hour)))
		hear("pruning", ports.Signal{})
		c.ok(leadership.Pulse(ctx, []time.Time{c.now, {}}))
		hear("a pulse", ports.Signal{ListedAt: []time.Time{c.now, {}}})
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		c.Errorf("Listen: got %v, want the context's error", err)
	}
}

func (c *storeCase) drifted(leadership ports.Leadership, want ...string) {
	c.Helper()
	got, err := leadership.Drifted(c.Context())
	c.ok(err)
	c.sameSet("drifted", got, want)
}

func (c *storeCase) drift() {
	leadership := c.lead(c.Store)
	for _, authority := range []string{"changed", "deleted", "recreated", "occupied"} {
		c.join(portInstance(authority, domain.SourceRedis))
	}
	c.join(fullInstance("untouched"))
	c.drifted(leadership)

	newID := uuid.New()
	c.Outsider.SetStatus("changed", domain.Lost)
	c.Outsider.DeleteRow("deleted")
	c.Outsider.DeleteRow("recreated")
	c.Outsider.InsertRow(newID, "recreated")
	c.Outsider.SetOccupiedSlots("occupied", 1)
	c.Outsider.InsertRow(uuid.New(), "theirs")
	drifted := []string{"changed", "deleted", "recreated", "theirs"}
	c.drifted(leadership, drifted...)
	c.drifted(leadership, drifted...)
	c.equal("workers listed meanwhile", len(c.fleet()), 5)

	c.update(drifted, c.decide(nil))
	c.drifted(leadership)
	c.equal("repaired status", c.stored("changed").Row.Status, domain.Alive)
	c.equal("restored status", c.stored("deleted").Row.Status, domain.Alive)
	c.equal("under the new id", authoritiesOf(c.workers(domain.WorkerQuery{Filter: domain.WorkerFilter{IDs: []uuid.UUID{newID}}, Limit: 1}).Workers), []string{"recreated"})

	// The last two change nothing that an outcome would save.
	for _, tamper := range []func(){
		func() { c.Outsider.SetStatus("theirs", domain.Lost) },
		func() { c.Outsider.SetStatus("theirs", "DRAINING") },
		func() { c.Outsider.DeleteRow("theirs") },
	} {
		tamper()
		c.drifted(leadership, "theirs")
		c.apply("theirs", domain.Intent{})
		c.drifted(leadership)
	}
}

func (c *storeCase) overdue() {
	leadership := c.lead(c.Store)
	due := func(silence time.Duration, now time.Time) ports.Overdue {
		overdue, err := leadership.Overdue(c.Context(), silence, now)
		c.ok(err)
		return overdue
	}
	c.now = c.now.Add(-10 * time.Hour) // a coordinator's clock has no say in silence
	direct, announced, left := portInstance("a", domain.SourceDirect), portInstance("a", domain.SourceRedis), portInstance("b", domain.SourceDirect)
	c.join(direct, announced)
	c.join(left)
	c.leave(left)
	c.ok(c.Store.SaveHeartbeats(c.Context(), []ports.Heartbeat{{InstanceRef: direct.Ref(), Age: 5 * time.Hour}, {InstanceRef: announced.Ref(), Age: 5 * time.Hour}}))
	c.equal("overdue after an hour's silence", due(time.Hour, c.now), ports.Overdue{})
	c.equal("overdue after any silence", due(-time.Hour, c.now), ports.Overdue{Silent: []domain.InstanceRef{direct.Ref()}})
	c.ok(c.Store.SaveHeartbeats(c.Context(), []ports.Heartbeat{{InstanceRef: direct.Ref(), Age: -2 * time.Hour}}))
	c.equal("overdue after a later heartbeat", due(-time.Hour, c.now), ports.Overdue{})

	expiry := c.now.Add(time.Minute)
	c.apply("a", domain.Intent{Cordon: &domain.Cordon{At: c.now, ExpiresAt: expiry}})
	c.apply("b", domain.Intent{Cordon: &domain.Cordon{At: c.now}})
	c.equal("just before the expiry", due(time.Hour, expiry.Add(-time.Microsecond)), ports.Overdue{})
	c.equal("at the expiry", due(time.Hour, expiry), ports.Overdue{ExpiredCordons: []string{"a"}})
	c.apply("a", domain.Intent{Uncordon: true})
	c.equal("once lifted", due(time.Hour, expiry), ports.Overdue{})
}

func (c *storeCase) pruning() {
	leadership, start := c.lead(c.Store), c.now
	for i, minutes := range []int{1, 2, 5, 3} { // the last is from a slower clock
		c.now = start.Add(time.Duration(minutes) * time.Minute)
		c.join(portInstance("abcd"[i:i+1], domain.SourceRedis))
	}
	log := c.log()
	for _, step := range []struct {
		before time.Duration
		pruned int
	}{{time.Minute, 0}, {5 * time.Minute, 2}, {0, 2}, {time.Hour, 4}, {time.Hour, 4}} {
		c.ok(leadership.Prune(c.Context(), start.Add(step.before)))
		want := domain.EventPage{Events: log[step.pruned:], Count: 4 - step.pruned, Span: domain.LogSpan{Head: log[3].Cursor, Pruned: int64(step.pruned)}}
		c.equal("log", c.events(domain.EventQuery{Limit: 10, WithCount: true}), want)
	}
	c.join(portInstance("e", domain.SourceRedis))
	c.equal("number of the next event", c.log()[0].Cursor.Seq, int64(5))
}

func (c *storeCase) skipping() {
	progress, ok := c.Peer.(ports.SinkProgress)
	if !ok {
		return // it is optional
	}
	c.ok(c.lead(c.Store).Remember(c.Context(), ports.Memo{Progress: map[string]domain.Cursor{"one": {Log: "x", Seq: 1}, "two": {Log: "x", Seq: 1}}}))
	taken := func(sink string, event domain.Cursor) bool {
		got, err := progress.Taken(c.Context(), sink, event)
		c.ok(err)
		return got
	}
	next := domain.Cursor{Log: "x", Seq: 2}
	for _, event := range []domain.Cursor{{Log: "x", Seq: 3}, {Log: "y", Seq: 2}, next} {
		c.ok(progress.SkipEvent(c.Context(), "one", event))
		c.equal("taken after a skip of "+event.String(), taken("one", event), event == next)
	}
	c.equal("taken by another sink", taken("two", next), false)
}
