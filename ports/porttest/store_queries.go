package porttest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

var queryCases = map[string]func(*storeCase){
	"filters select what Matches does":          (*storeCase).workerFilters,
	"pages follow the order from either end":    (*storeCase).workerPages,
	"events are filtered and paged":             (*storeCase).eventPages,
	"latest events are limited for each worker": (*storeCase).latestEvents,
	"overlaps are among ALIVE workers":          (*storeCase).overlaps,
	"the counts split the fleet":                (*storeCase).counts,
}

// mixedFleet has workers of every kind, whose names a locale would sort
// otherwise than their bytes.
func (c *storeCase) mixedFleet() []domain.Worker {
	join := func(authority, hostname string, from ...domain.Source) (first domain.Instance) {
		c.now = c.now.Add(500 * time.Millisecond)
		var instances []domain.Instance
		for i, source := range from {
			instance := portInstance(authority, source)
			instance.InstanceID, instance.Spec.Hostname = fmt.Sprint(i), hostname
			instances = append(instances, instance)
		}
		c.join(instances...)
		return instances[0]
	}
	join("b_1", "Host", domain.SourceRedis, domain.SourceRedis)
	join("B%1", "host", domain.SourceDirect)
	join("bx1", `back\slash`, domain.SourceEtcd, domain.SourceDirect)
	join("Éclair", "Ünï", domain.SourceRedis)
	join("full", "host", domain.SourceRedis)
	c.leave(join("lost", "host", domain.SourceDirect))
	join("retired", "zz", domain.SourceEtcd)
	c.join(fullInstance("a-wildcard"))
	c.apply("retired", domain.Intent{Retire: true})
	c.apply("Éclair", domain.Intent{Cordon: &domain.Cordon{Reason: "repair", At: c.now}})
	c.Outsider.SetOccupiedSlots("full", 3)
	c.Outsider.SetOccupiedSlots("b_1", 2)
	c.Outsider.InsertRow(uuid.New(), "theirs")
	c.apply("theirs", domain.Intent{})
	fleet := c.fleet()
	c.equal("fleet", authoritiesOf(fleet), []string{"B%1", "a-wildcard", "b_1", "bx1", "full", "lost", "retired", "theirs", "Éclair"})
	return fleet
}

func authoritiesOf(workers []domain.Worker) []string {
	var authorities []string
	for _, w := range workers {
		authorities = append(authorities, w.Authority)
	}
	return authorities
}

func (c *storeCase) workerFilters() {
	fleet := c.mixedFleet()
	filters := []domain.WorkerFilter{
		{IDs: []uuid.UUID{fleet[1].ID, fleet[3].ID, uuid.New()}},
		{Authorities: []string{"lost", "b_1", "LOST", "nul\x00"}},
		{Authorities: []string{"lost\x00"}},
		{Statuses: []domain.Status{domain.Lost, domain.Terminated}},
		{Sources: []domain.Source{domain.SourceEtcd, domain.SourceDirect}},
		{Protocols: []domain.Protocol{domain.HTTP2, domain.RDP}},
		{FrontendModes: []domain.FrontendMode{domain.WildcardMode}},
		{Traffics: []domain.TrafficKind{domain.Inference}},
		{Traffics: []domain.TrafficKind{domain.Interactive}, Cordoned: new(true)},
		{Statuses: []domain.Status{domain.Alive}, Sources: []domain.Source{domain.SourceRedis}, Search: "b"},
	}
	for _, search := range []string{"HOST", "b_", "%", `\`, "éCL", "üN", "'); drop", "?0", "\x00", "\xff", "1host"} {
		filters = append(filters, domain.WorkerFilter{Search: search})
	}
	for _, value := range []bool{true, false} {
		filters = append(filters, domain.WorkerFilter{Cordoned: &value}, domain.WorkerFilter{CanTakeApp: &value}, domain.WorkerFilter{DirectOnly: &value},
			domain.WorkerFilter{LostUnexpectedly: &value})
	}
	for i, filter := range filters {
		want := slices.DeleteFunc(slices.Clone(fleet), func(w domain.Worker) bool { return !filter.Matches(w) })
		page := c.workers(domain.WorkerQuery{Filter: filter, Limit: len(fleet), WithCount: true})
		c.equal(fmt.Sprintf("filter %d, %+v", i, filter), []any{authoritiesOf(page.Workers), page.Count}, []any{authoritiesOf(want), len(want)})
	}
}

func compareKeys(order []domain.Order, a, b domain.SortKey) int {
	for _, key := range order {
		sign := map[domain.OrderField]int{
			domain.ByAuthority: cmp.Compare(a.Authority, b.Authority), domain.ByHostname: cmp.Compare(a.Hostname, b.Hostname),
			domain.ByStatus: cmp.Compare(a.Status, b.Status), domain.ByStatusChangedAt: a.StatusChangedAt.Compare(b.StatusChangedAt),
			domain.ByOccupiedSlots: cmp.Compare(a.OccupiedSlots, b.OccupiedSlots), domain.ByNodes: cmp.Compare(a.Nodes, b.Nodes),
			domain.ByCreatedAt: a.CreatedAt.Compare(b.CreatedAt),
		}[key.Field]
		if key.Descending {
			sign = -sign
		}
		if sign != 0 {
			return sign
		}
	}
	return cmp.Compare(a.Authority, b.Authority)
}

// pageOf is what offset and limit leave of items.
func pageOf[T any](items []T, offset, limit int) (page []T, more bool) {
	items = items[min(offset, len(items)):]
	return items[:min(limit, len(items))], len(items) > limit
}

func (c *storeCase) workerPages() {
	fleet, head := c.mixedFleet(), c.board().Span.Head
	fields := []domain.OrderField{
		domain.ByAuthority, domain.ByHostname, domain.ByStatus, domain.ByStatusChangedAt, domain.ByOccupiedSlots, domain.ByNodes, domain.ByCreatedAt,
	}
	random := rand.New(rand.NewPCG(1, 2))
	somewhere := func() *domain.SortKey {
		if random.IntN(3) > 0 {
			return nil
		}
		return new(fleet[random.IntN(len(fleet))].SortKey())
	}
	for range 150 {
		q := domain.WorkerQuery{
			After: somewhere(), Before: somewhere(), Offset: random.IntN(2), Limit: random.IntN(10), FromEnd: random.IntN(2) == 0, WithCount: true,
		}
		for range random.IntN(4) {
			q.Order = append(q.Order, domain.Order{Field: fields[random.IntN(len(fields))], Descending: random.IntN(2) == 0})
		}
		want := slices.DeleteFunc(slices.Clone(fleet), func(w domain.Worker) bool {
			return q.After != nil && compareKeys(q.Order, w.SortKey(), *q.After) <= 0 || q.Before != nil && compareKeys(q.Order, w.SortKey(), *q.Before) >= 0
		})
		slices.SortFunc(want, func(a, b domain.Worker) int { return compareKeys(q.Order, a.SortKey(), b.SortKey()) })
		if q.FromEnd {
			slices.Reverse(want)
		}
		want, more := pageOf(want, q.Offset, q.Limit)
		if q.FromEnd {
			slices.Reverse(want)
		}
		page := c.workers(q)
		c.equal(fmt.Sprintf("page %+v", q), []any{authoritiesOf(page.Workers), page.More, page.Count, page.Cursor}, []any{authoritiesOf(want), more, len(fleet), head})
	}
}

func eventFilters(log []domain.Event) []domain.EventFilter {
	return []domain.EventFilter{
		{},
		{Kinds: []domain.EventKind{domain.CordonEvent, domain.SpecEvent}},
		{Authorities: []string{"lost", "retired", "nul\x00"}},
		{Statuses: []domain.Status{domain.Lost, domain.Terminated}},
		{Reasons: []domain.Reason{domain.Registered, domain.Mirrored}},
		{Since: log[1].At, Until: log[4].At},
		{Since: log[1].At.Add(time.Nanosecond), Until: log[4].At.Add(time.Nanosecond)},
		{Since: time.Time{}.Add(-time.Hour), Until: time.Date(20000, 1, 1, 0, 0, 0, 0, time.UTC)},
	}
}

func (c *storeCase) eventPages() {
	c.mixedFleet()
	log, span := c.log(), c.board().Span
	c.equal("events", len(log), 12)
	for _, filter := range eventFilters(log) {
		for _, q := range []domain.EventQuery{{}, {Limit: 20}, {After: 2, Before: 9, Limit: 3}, {NewestFirst: true, Before: 11, Offset: 1, Limit: 2}} {
			q.Filter, q.WithCount = filter, true
			matching := slices.DeleteFunc(slices.Clone(log), func(e domain.Event) bool { return !filter.Matches(e) })
			want := domain.EventPage{Count: len(matching), Span: span}
			matching = slices.DeleteFunc(matching, func(e domain.Event) bool { return e.Cursor.Seq <= q.After || q.Before != 0 && e.Cursor.Seq >= q.Before })
			if q.NewestFirst {
				slices.Reverse(matching)
			}
			want.Events, want.More = pageOf(matching, q.Offset, q.Limit)
			c.equal(fmt.Sprintf("page %+v", q), c.events(q), want)
		}
	}
}

func (c *storeCase) latestEvents() {
	c.mixedFleet()
	log := c.log()
	for _, filter := range eventFilters(log) {
		filter.Authorities = []string{"lost", "retired", "Éclair", "bx1", "unknown", "nul\x00"}
		for _, limit := range []int{0, 1, 5} {
			want := map[string][]domain.Event{}
			for _, e := range slices.Backward(log) {
				if filter.Matches(e) && len(want[e.Authority]) < limit {
					want[e.Authority] = append(want[e.Authority], e)
				}
			}
			got, err := c.Peer.LatestEvents(c.Context(), filter, limit)
			c.ok(err)
			c.equal(fmt.Sprintf("latest %d of %+v", limit, filter), got, want)
		}
	}
}

func (c *storeCase) overlaps() {
	join := func(authority, hostname string, start, end int) domain.Instance {
		instance := portInstance(authority, domain.SourceRedis)
		instance.Spec.Hostname, instance.Spec.PortRange = hostname, domain.PortRange{Start: start, End: end}
		c.join(instance)
		return instance
	}
	join("wide", "host", 100, 200)
	join("edge", "HOST", 200, 210)
	join("inside", "host", 150, 160)
	join("apart", "host", 211, 220)
	join("elsewhere", "other", 100, 200)
	c.leave(join("lost", "host", 100, 300))
	c.join(fullInstance("wildcard"))
	c.join(fullInstance("wildcard too"))

	got, err := c.Peer.Overlaps(c.Context(), []string{"wide", "edge", "apart", "elsewhere", "lost", "wildcard", "unknown"}, 5)
	c.ok(err)
	c.equal("workers with overlaps", len(got), 2)
	c.sameSet("overlaps of wide", got["wide"], []string{"edge", "inside"})
	c.sameSet("overlaps of edge", got["edge"], []string{"wide"})
	got, err = c.Peer.Overlaps(c.Context(), []string{"wide"}, 1)
	c.ok(err)
	c.equal("overlaps within a limit of 1", len(got["wide"]), 1)

	for first, second := range map[string]string{
		"[::1]": "::1", "a.example.": "A.example", "2001:DB8:0:0:0:0:0:0A": "[2001:db8::a]", "::ffff:192.0.2.1": "192.0.2.1",
	} {
		join(first, first, 100, 200)
		join(second, second, 200, 300)
		got, err = c.Peer.Overlaps(c.Context(), []string{first}, 5)
		c.ok(err)
		c.sameSet("overlaps of "+first, got[first], []string{second})
	}
}

func (c *storeCase) counts() {
	c.mixedFleet()
	got, err := c.Peer.Census(c.Context())
	c.ok(err)
	c.equal("counts", got, domain.WorkerCounts{Alive: 7, Lost: 1, Terminated: 1, Cordoned: 1, LostUnexpectedly: 1, DirectOnly: 1, DiscoveredOnly: 4, Both: 1, Mirrored: 1})
}
