package porttest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// hostileText would end a string, a row or a placeholder if it were not kept as text.
const hostileText = `'); DROP TABLE workers; -- "\. \N ?0 $1 %_ {a,b} | <é😀>`

var updateCases = map[string]func(*storeCase){
	"a worker comes back exactly as it was saved":          (*storeCase).roundTrip,
	"a large update saves the same as small ones":          (*storeCase).largeUpdate,
	"times are kept to the microsecond":                    (*storeCase).microseconds,
	"an update that no outcome asks for writes nothing":    (*storeCase).idleUpdate,
	"events are numbered in the order of the authorities":  (*storeCase).numbering,
	"racing writers lose nothing and leave no gap":         (*storeCase).racingWriters,
	"what others write to a row survives":                  (*storeCase).othersWrites,
	"a row of somebody else's is loaded, then listed":      (*storeCase).foreignRow,
	"heartbeats move times forward and write nothing else": (*storeCase).heartbeats,
}

// fullInstance sets every field, to text that is hard to carry.
func fullInstance(authority string) domain.Instance {
	i := portInstance(authority, domain.SourceEtcd)
	i.InstanceID, i.Version, i.PrometheusAddress = hostileText, hostileText, "proxy:9100"
	i.Labels, i.RegisteredAt = map[string]string{hostileText: "\t\r\n"}, time.Unix(1_700_000_000, 123_456_000)
	i.Spec = domain.Spec{
		Hostname: hostileText, APIPort: 1, Protocol: domain.HTTP2, FrontendMode: domain.WildcardMode,
		TLSListen: true, TLSAdvertised: true, WildcardDomain: hostileText, WildcardTrafficPort: 443,
		AcceptedTraffics: []domain.TrafficKind{domain.Inference, domain.Interactive}, FilteredAppsOnly: true,
		AppFilters:        []domain.AppFilter{{Key: hostileText, Value: "a\tb\r\n\\.\n\x01"}, {Key: "session.id"}},
		TraefikMarkerPath: "/run/\n" + hostileText,
	}
	return i
}

func (c *storeCase) roundTrip() {
	first, second := portInstance(hostileText, domain.SourceRedis), fullInstance(hostileText)
	for i, intent := range []domain.Intent{
		seenIntent(first),
		seenIntent(second),
		{Cordon: &domain.Cordon{Reason: hostileText, At: c.now, ExpiresAt: c.now.Add(time.Hour)}},
		{Uncordon: true},
		{Evidence: domain.Evidence{Goodbyes: []domain.Goodbye{{Authority: hostileText, InstanceID: second.InstanceID}}}},
		{Retire: true},
	} {
		c.now = c.now.Add(time.Second)
		var outcome domain.Outcome
		decide := c.decide(map[string]domain.Intent{hostileText: intent})
		commit := c.update([]string{hostileText}, func(stored domain.Stored) domain.Outcome {
			outcome = decide(stored)
			return outcome
		})
		step := fmt.Sprintf("step %d: ", i)
		c.equal(step+"stored", c.stored(hostileText), domain.Stored{Worker: outcome.Worker, Row: outcome.Row})
		c.equal(step+"listed", c.fleet(), []domain.Worker{outcome.Worker})
		logged := c.log()
		for j, event := range logged[len(logged)-len(outcome.Events):] {
			outcome.Events[j].Cursor = event.Cursor
			c.equal(step+"event", event, outcome.Events[j])
			c.equal(step+"change", commit.Changes[j], domain.Change{Event: event, Worker: &outcome.Worker})
		}
	}
}

func (c *storeCase) largeUpdate() {
	var authorities []string
	joins, leaves := map[string]domain.Intent{}, map[string]domain.Intent{}
	for i := range 100 {
		authority := fmt.Sprintf("%03d %s", i, hostileText)
		authorities, joins[authority] = append(authorities, authority), seenIntent(fullInstance(authority))
		leaves[authority] = domain.Intent{Evidence: domain.Evidence{Goodbyes: []domain.Goodbye{{Authority: authority, InstanceID: hostileText}}}}
	}
	leadership := c.lead(c.Store)
	var events []domain.Event
	for _, intents := range []map[string]domain.Intent{joins, leaves} {
		var want []domain.Worker
		for _, change := range c.update(authorities, c.decide(intents)).Changes {
			want, events = append(want, *change.Worker), append(events, change.Event)
		}
		c.equal("changes", len(want), len(authorities))
		c.equal("workers", c.fleet(), want)
		c.equal("events", c.log(), events)
		c.drifted(leadership)
	}
}

func (c *storeCase) microseconds() {
	want := time.Date(2030, 1, 2, 3, 4, 5, 678_901_000, time.FixedZone("east", 9*3600))
	c.now = want
	c.join(portInstance("a", domain.SourceRedis))
	w := c.fleet()[0]
	got := []time.Time{w.CreatedAt, w.UpdatedAt, w.StatusChangedAt, w.LastSeenAt, w.Instances[0].FirstSeenAt, c.log()[0].At}
	c.equal("times", got, slices.Repeat([]time.Time{want}, len(got)))
}

func (c *storeCase) idleUpdate() {
	c.equal("stored under a new authority", c.stored("a"), domain.Stored{Worker: domain.Worker{Authority: "a"}})
	c.equal("workers", c.fleet(), []domain.Worker(nil))

	instance := portInstance("a", domain.SourceRedis)
	want := c.join(instance)
	board := c.board()
	c.now = c.now.Add(time.Minute)
	commit := c.update([]string{"a", "unknown", "bad\x00"}, c.decide(map[string]domain.Intent{"a": seenIntent(instance)}))
	c.equal("commit", commit, ports.Commit{})
	c.equal("workers", c.fleet(), []domain.Worker{want})
	c.equal("board", c.board(), board)
}

func (c *storeCase) numbering() {
	intents := map[string]domain.Intent{}
	for _, authority := range []string{"a", "b", "c"} {
		intents[authority] = seenIntent(portInstance(authority, domain.SourceRedis))
	}
	name := c.board().Span.Head.Log
	var got []string
	for _, change := range c.update([]string{"c", "a", "c", "b"}, c.decide(intents)).Changes {
		got = append(got, change.Cursor.String()+" "+change.Authority)
	}
	c.equal("changes", got, []string{name + "-1 c", name + "-2 a", name + "-3 b"})
	head, err := domain.ParseCursor("head", name+"-3")
	c.ok(err)
	c.equal("board", c.board().Span, domain.LogSpan{Head: head})
}

func (c *storeCase) racingWriters() {
	const writers, rounds = 4, 10
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			store := []ports.Database{c.Store, c.Peer}[writer%2]
			for round := range rounds {
				instance := portInstance("a", domain.SourceRedis)
				instance.InstanceID = fmt.Sprint(writer, "-", round)
				commit, err := store.Update(c.Context(), []string{"a"}, c.decide(map[string]domain.Intent{"a": seenIntent(instance)}))
				if err != nil || len(commit.Changes) != 1 {
					c.Errorf("update: got %+v, %v; want one change", commit, err)
				}
				// Each event adds one instance, so one snapshot has as many of each.
				page, err := store.Workers(c.Context(), domain.WorkerQuery{Limit: 1})
				if err != nil || len(page.Workers) != 1 || int64(page.Workers[0].Nodes) != page.Cursor.Seq {
					c.Errorf("got %+v, %v; want a page that agrees with its cursor", page, err)
				}
			}
		})
	}
	running.Wait()
	c.equal("nodes", c.stored("a").Row.Nodes, writers*rounds)
	c.equal("events", len(c.log()), writers*rounds)
	for i, event := range c.log() {
		c.equal("number", event.Cursor.Seq, int64(i+1))
	}
}

func (c *storeCase) othersWrites() {
	ours, shared, theirs := domain.AppFilter{Key: "a", Value: "1"}, domain.AppFilter{Key: "b", Value: "2"}, domain.AppFilter{Key: "c", Value: "3"}
	instance := portInstance("a", domain.SourceRedis)
	instance.Spec.AppFilters = []domain.AppFilter{ours}
	first := c.join(instance)
	c.Outsider.SetOccupiedSlots("a", 2)
	c.Outsider.AddFilter("a", shared)
	c.Outsider.AddFilter("a", theirs)

	for _, filters := range [][]domain.AppFilter{{ours, shared}, {shared}, nil} {
		c.now = c.now.Add(time.Second)
		instance.Spec.AppFilters = filters
		instance.Spec.APIPort++
		c.join(instance)
		stored := c.stored("a")
		for _, w := range []domain.Worker{stored.Worker, c.fleet()[0]} {
			c.equal("id, creation and slots", []any{w.ID, w.CreatedAt, w.OccupiedSlots}, []any{first.ID, first.CreatedAt, 2})
			c.equal("others' filters", w.OtherFilters, []domain.AppFilter{shared, theirs})
		}
		c.equal("our filter rows", stored.Row.Spec.AppFilters, slices.DeleteFunc(slices.Clone(filters), func(f domain.AppFilter) bool { return f == shared }))
	}
}

func (c *storeCase) foreignRow() {
	id := uuid.New()
	c.Outsider.InsertRow(id, "theirs")
	c.equal("workers before any outcome", c.fleet(), []domain.Worker(nil))
	stored := c.stored("theirs")
	c.equal("stored", []any{stored.Worker.ID, stored.Worker.Status, stored.Row.Status}, []any{id, domain.Status(""), domain.Alive})

	want := c.apply("theirs", domain.Intent{})
	c.equal("workers", c.fleet(), []domain.Worker{want})
	c.equal("row", c.stored("theirs").Row, stored.Row)
}

func (c *storeCase) heartbeats() {
	c.now = c.now.Add(-10 * time.Hour)
	beating, quiet := portInstance("a", domain.SourceRedis), portInstance("a", domain.SourceEtcd)
	want := c.join(beating, quiet)
	board := c.board()

	for _, ages := range [][]time.Duration{{4 * time.Hour, 2 * time.Hour, 3 * time.Hour}, {5 * time.Hour}} {
		beats := []ports.Heartbeat{
			{InstanceRef: domain.InstanceRef{Authority: "a", Backend: beating.Backend, InstanceID: "unknown"}},
			{InstanceRef: domain.InstanceRef{Authority: "unknown\x00"}},
		}
		for _, age := range ages {
			beats = append(beats, ports.Heartbeat{InstanceRef: beating.Ref(), Age: age})
		}
		c.ok(c.Store.SaveHeartbeats(c.Context(), beats))
	}
	seenAt := c.fleet()[0].LastSeenAt
	c.equal("age of the newest heartbeat", time.Since(seenAt).Round(time.Hour), 2*time.Hour)
	want.LastSeenAt, want.Instances = seenAt, slices.Clone(want.Instances)
	want.Instances[0].LastSeenAt = seenAt
	c.equal("listed", c.fleet(), []domain.Worker{want})
	c.equal("stored", c.stored("a").Worker, want)
	c.equal("board", c.board(), board)

	c.leave(beating)
	c.equal("last seen after the instance has gone", c.fleet()[0].LastSeenAt, seenAt)
}
