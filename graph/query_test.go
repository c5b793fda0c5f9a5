package graph_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
)

const plainFields = `id rowId authority status statusChangedAt statusReason statusExplanation held mirrored cordoned
	cordon { reason createdAt expiresAt } canTakeApp discoverySources directOnly hostname apiPort protocol frontendMode
	tlsListen tlsAdvertised portRange { start end } wildcardDomain wildcardTrafficPort acceptedTraffics filteredAppsOnly
	appFilters { key value } availableSlots occupiedSlots nodes disagreements lastSeenAt createdAt updatedAt
	instances { instanceId source version labels { key value } prometheusAddress differingFields firstSeenAt lastHeartbeatAt }`

func wildcard(authority string) domain.Record {
	r := record(authority)
	r.Version, r.PrometheusAddress, r.Labels = "25.1", "10.0.0.1:9100", map[string]string{"zone": "b", "rack": "<7>\n"}
	r.Spec = domain.Spec{
		Hostname: "Edge.example", APIPort: 443, Protocol: domain.HTTP2, FrontendMode: domain.WildcardMode, TLSListen: true,
		WildcardDomain: ".apps.example", WildcardTrafficPort: 8443, AcceptedTraffics: []domain.TrafficKind{domain.Inference},
		FilteredAppsOnly: true, AppFilters: []domain.AppFilter{{Key: "project", Value: "x"}},
	}
	return r
}

func TestWorkerShowsWhatWasAnnounced(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"), wildcard("b"))
	wantJSON(t, f.query(`{ workers { nodes {
		authority status statusReason discoverySources hostname apiPort protocol frontendMode tlsListen tlsAdvertised
		portRange { start end } wildcardDomain wildcardTrafficPort acceptedTraffics filteredAppsOnly appFilters { key value }
		availableSlots nodes cordon { reason } instances { instanceId version prometheusAddress labels { key value } }
	} } }`, nil).at("workers.nodes"), `[{
		"authority": "a", "status": "ALIVE", "statusReason": "DISCOVERED", "discoverySources": ["REDIS"], "hostname": "a.example",
		"apiPort": 10201, "protocol": "HTTP", "frontendMode": "PORT", "tlsListen": false, "tlsAdvertised": false,
		"portRange": {"start": 10205, "end": 10214}, "wildcardDomain": null, "wildcardTrafficPort": null,
		"acceptedTraffics": ["INTERACTIVE", "INFERENCE"], "filteredAppsOnly": false, "appFilters": [], "availableSlots": 10, "nodes": 1,
		"cordon": null, "instances": [{"instanceId": "id-a", "version": null, "prometheusAddress": null, "labels": []}]
	}, {
		"authority": "b", "status": "ALIVE", "statusReason": "DISCOVERED", "discoverySources": ["REDIS"], "hostname": "Edge.example",
		"apiPort": 443, "protocol": "HTTP2", "frontendMode": "WILDCARD_DOMAIN", "tlsListen": true, "tlsAdvertised": false,
		"portRange": null, "wildcardDomain": ".apps.example", "wildcardTrafficPort": 8443,
		"acceptedTraffics": ["INFERENCE"], "filteredAppsOnly": true, "appFilters": [{"key": "project", "value": "x"}],
		"availableSlots": null, "nodes": 1, "cordon": null, "instances": [{"instanceId": "id-b", "version": "25.1",
		"prometheusAddress": "10.0.0.1:9100", "labels": [{"key": "rack", "value": "<7>\n"}, {"key": "zone", "value": "b"}]}]
	}]`)
}

func TestWorkerIsFoundByEachOfItsNames(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"), record("b"))
	b := f.query(`{ worker(authority: "b") { id rowId } }`, nil)
	wantJSON(t, f.query(`query($id: ID!, $rowId: ID!) {
		node(id: $id) { ... on Worker { authority } }
		byId: worker(id: $id) { authority }
		byRow: worker(id: $rowId) { authority }
		workers(filter: {id: [$id]}) { nodes { authority } }
		unknown: worker(authority: "c") { id }
		foreign: node(id: "VXNlcjox") { id }
		gone: node(id: "00000000-0000-0000-0000-000000000001") { id }
	}`, variables{"id": b.at("worker.id"), "rowId": b.at("worker.rowId")}).Data, `{
		"node": {"authority": "b"}, "byId": {"authority": "b"}, "byRow": {"authority": "b"},
		"workers": {"nodes": [{"authority": "b"}]}, "unknown": null, "foreign": null, "gone": null}`)
}

func TestFiltersAndOrder(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"), wildcard("b"), record("c"), record("d"))
	f.lose("c")
	f.query(`mutation { cordonWorker(authority: "d", reason: "") { worker { id } } }`, nil)
	_, err := f.coordinator.Register(t.Context(), record("e"))
	must(t, err)
	for arguments, want := range map[string]string{
		`filter: {status: []}`:                                            "[a b c d e]",
		`filter: {status: [LOST]}`:                                        "[c]",
		`filter: {source: [DIRECT]}`:                                      "[e]",
		`filter: {authority: ["d", "a"]}`:                                 "[a d]",
		`filter: {protocol: [HTTP2]}`:                                     "[b]",
		`filter: {frontendMode: PORT, status: ALIVE}`:                     "[a d e]",
		`filter: {traffic: [INTERACTIVE]}`:                                "[a c d e]",
		`filter: {search: "eDGE"}`:                                        "[b]",
		`filter: {cordoned: true}`:                                        "[d]",
		`filter: {canTakeApp: true}`:                                      "[a b e]",
		`filter: {directOnly: false}`:                                     "[a b c d]",
		`orderBy: {field: HOSTNAME}`:                                      "[b a c d e]",
		`orderBy: [{field: STATUS}, {field: AUTHORITY, direction: DESC}]`: "[e d b a c]",
		`limit: 2, offset: 1`:                                             "[b c]",
		`last: 2`:                                                         "[d e]",
		`first: 0`:                                                        "[]",
	} {
		if got := f.query(`{ workers(`+arguments+`) { nodes { authority } } }`, nil).text("workers.nodes.authority"); got != want {
			t.Errorf("workers(%s) = %s, want %s", arguments, got, want)
		}
	}
	wantJSON(t, f.query(`query($s: [WorkerStatus!]) { workers(filter: {status: $s}) { count } }`, variables{"s": "lost"}).Data, `{"workers": {"count": 1}}`)
}

func TestCursorsWalkAListBothWays(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	for _, authority := range []string{"a", "b", "c", "d", "e"} {
		f.announce(record(authority))
	}
	for _, test := range []struct{ field, arguments, cursor, more, want string }{
		{"workers", "first: 2, after: $c", "endCursor", "hasNextPage", "[[a b] [c d] [e]]"},
		{"workers", "last: 2, before: $c", "startCursor", "hasPreviousPage", "[[d e] [b c] [a]]"},
		{"workers", "first: 3, after: $c, orderBy: {field: HOSTNAME, direction: DESC}", "endCursor", "hasNextPage", "[[e d c] [b a]]"},
		{"workerHistory", "first: 2, after: $c", "endCursor", "hasNextPage", "[[e d] [c b] [a]]"},
		{"workerHistory", "last: 2, before: $c", "startCursor", "hasPreviousPage", "[[b a] [d c] [e]]"},
		{"workerHistory", "first: 2, after: $c, direction: ASC", "endCursor", "hasNextPage", "[[a b] [c d] [e]]"},
		{"workerHistory", "last: 2, before: $c, direction: ASC", "startCursor", "hasPreviousPage", "[[d e] [b c] [a]]"},
	} {
		query := fmt.Sprintf(`query($c: String) { page: %s(%s) { count edges { node { authority } } pageInfo { cursor: %s more: %s } } }`,
			test.field, test.arguments, test.cursor, test.more)
		var pages []any
		var cursor any
		for more := true; more && len(pages) < 10; {
			r := f.query(query, variables{"c": cursor})
			wantJSON(t, r.at("page.count"), "5")
			pages, cursor, more = append(pages, r.at("page.edges.node.authority")), r.at("page.pageInfo.cursor"), r.at("page.pageInfo.more").(bool)
		}
		if got := fmt.Sprint(pages); got != test.want {
			t.Errorf("%s(%s) = %s, want %s", test.field, test.arguments, got, test.want)
		}
	}
}

func TestHistoryAndAvailabilityTellOfAFlap(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"), record("b"))
	f.lose("a")
	again := record("a")
	again.InstanceID = "second"
	f.announce(again)
	wantJSON(t, f.query(`{
		workers { nodes { history(limit: 2, kind: STATUS) { previousStatus reason } availability { flaps periods { status } } } }
		workerHistory(filter: {authority: "a", status: LOST}) { nodes { kind authority reason } }
	}`, nil).Data, `{"workers": {"nodes": [
		{"history": [{"previousStatus": "LOST", "reason": "RECOVERED"}, {"previousStatus": "ALIVE", "reason": "MISSING"}],
		 "availability": {"flaps": 1, "periods": [{"status": "ALIVE"}, {"status": "LOST"}, {"status": "ALIVE"}]}},
		{"history": [{"previousStatus": null, "reason": "DISCOVERED"}], "availability": {"flaps": 0, "periods": [{"status": "ALIVE"}]}}]},
		"workerHistory": {"nodes": [{"kind": "STATUS", "authority": "a", "reason": "MISSING"}]}}`)
}

func TestWarningsNameOverlapsAndDisagreements(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	neighbour, twin := record("b"), record("c")
	neighbour.Spec.Hostname = "a.example"
	twin.InstanceID, twin.Spec.APIPort = "twin", 9
	f.announce(record("a"), neighbour, record("c"))
	f.announce(twin)
	r := f.query(`{ workers { nodes { warnings { code subjects } instances { differingFields } } } }`, nil)
	wantJSON(t, r.at("workers.nodes.warnings"), `[[{"code": "PORT_OVERLAP", "subjects": ["b"]}],
		[{"code": "PORT_OVERLAP", "subjects": ["a"]}], [{"code": "SPEC_DISAGREEMENT", "subjects": ["api_port"]}]]`)
	wantJSON(t, r.at("workers.nodes.instances.differingFields"), `[[[]], [[]], [["api_port"], []]]`)
}

func TestReadsPerPageDoNotGrowWithIt(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announceMany(120)
	const costly = `{ warnings { code } history { kind } availability { uptime } }`
	for _, size := range []int{1, 120} {
		before := f.store.reads.Load()
		f.query(fmt.Sprintf(`{ workers(first: %d) { nodes %s edges { node %[2]s } } }`, size, costly), nil)
		if reads := f.store.reads.Load() - before; reads != 4 {
			t.Errorf("a page of %d took %d reads, want 4", size, reads)
		}
	}
	if page := f.query(`{ workers { nodes { id } count @skip(if: true) } }`, nil).at("workers.nodes").([]any); len(page) != 100 {
		t.Errorf("default page = %d workers, want 100", len(page))
	}
	if counts := f.store.counts.Load(); counts != 0 {
		t.Errorf("counted %d times though count was not selected", counts)
	}
	wantJSON(t, f.query(`{ workers { ...total } } fragment total on WorkerConnection { count }`, nil).at("workers.count"), "120")
}

func TestDiscoveryStatusSetsBareRecordsApartFromFaults(t *testing.T) {
	onFakeClock(t, testDiscoveryStatus)
}

func testDiscoveryStatus(t *testing.T, f *fleet) {
	time.Sleep(time.Minute) // past the listings of a start, which would find the records first
	bad := record("bad")
	bad.Spec.APIPort = 0
	f.registry.Put(memory.Entry{Record: record("stock"), Err: &domain.BareRecordError{Authority: "stock"}, TTL: time.Hour})
	f.registry.Put(memory.Entry{Record: bad, TTL: time.Hour})
	f.registry.Put(memory.Entry{Record: record("a"), TTL: time.Hour})
	wantJSON(t, f.query(`mutation { refreshDiscovery { added status {
		serviceGroup aliveWorkers backends { source records lastError hold { until } } rejectedRecords { key field } bareRecords { authority }
		migration { phase nextPhase nextPhaseSafe discoveredOnlyWorkers }
	} } }`, nil).at("refreshDiscovery"), `{"added": 1, "status": {
		"serviceGroup": "appproxy-worker", "aliveWorkers": 1, "backends": [{"source": "REDIS", "records": 3, "lastError": null, "hold": null}],
		"rejectedRecords": [{"key": "records/id-bad", "field": "api_port"}], "bareRecords": [{"authority": "stock"}],
		"migration": {"phase": "ENABLED", "nextPhase": "DEPRECATED", "nextPhaseSafe": true, "discoveredOnlyWorkers": 1}}}`)

	_, err := f.coordinator.Register(t.Context(), record("direct"))
	must(t, err)
	wantJSON(t, f.query(`{ discoveryStatus { migration { nextPhaseSafe directOnlyWorkers } } }`, nil).at("discoveryStatus.migration"),
		`{"nextPhaseSafe": false, "directOnlyWorkers": 1}`)

	f.registry.Fail(errors.New("connection refused"))
	wantError(t, f.post(`mutation { refreshDiscovery { added } }`, nil), "UNAVAILABLE", "connection refused")
}

func TestEachOfManyRefreshesSeesWhatWasWrittenBeforeIt(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			f.registry.Put(memory.Entry{Record: record(name(i)), TTL: time.Hour})
			if r := f.post(`mutation { refreshDiscovery { added } }`, nil); r.Errors != nil {
				t.Error(r.Errors)
			}
			wantJSON(t, f.post(`query($a: String) { worker(authority: $a) { status } }`, variables{"a": name(i)}).at("worker.status"), `"ALIVE"`)
		})
	}
	callers.Wait()
}

func TestOperatorCordonsAndRetires(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"))
	year := time.Now().Year() + 2
	wantJSON(t, f.query(`mutation($until: DateTime) {
		cordonWorker(authority: "a", reason: "disk", expiresAt: $until) { worker { status canTakeApp acceptedTraffics cordon { reason expiresAt } } }
		uncordonWorker(authority: "a") { worker { cordoned } }
		retireWorker(authority: "a") { worker { status statusReason } }
	}`, variables{"until": fmt.Sprintf("%d-01-02T12:00:00+09:00", year)}).Data, fmt.Sprintf(`{
		"cordonWorker": {"worker": {"status": "ALIVE", "canTakeApp": false, "acceptedTraffics": ["INTERACTIVE", "INFERENCE"],
			"cordon": {"reason": "disk", "expiresAt": "%d-01-02T03:00:00Z"}}},
		"uncordonWorker": {"worker": {"cordoned": false}},
		"retireWorker": {"worker": {"status": "TERMINATED", "statusReason": "RETIRED"}}}`, year))
	wantError(t, f.post(`mutation { retireWorker(authority: "nobody") { worker { id } } }`, nil), "NOT_FOUND", "nobody")
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announce(record("a"))
	for query, words := range map[string]string{
		`{ workers(first: 1001) { count } }`:                                 "first: 1001 is out of range; use 0 to 1000",
		`{ workers(limit: -1) { count } }`:                                   "limit: -1",
		`{ workers(offset: -1) { count } }`:                                  "offset: -1",
		`{ workers(first: 1, offset: 1) { count } }`:                         "cannot be mixed",
		`{ workers(first: 1, last: 1) { count } }`:                           "cannot be mixed",
		`{ workers(after: "W10") { count } }`:                                "is not a worker cursor",
		`{ workers(before: "%") { count } }`:                                 "before:",
		`{ workers(first: 99999999999999999999) { count } }`:                 "Int",
		`{ workers(filter: {search: "\u0000"}) { count } }`:                  "NUL",
		`{ workers(filter: {id: "x"}) { count } }`:                           "filter.id",
		`{ workers(filter: {status: ASLEEP}) { count } }`:                    "ASLEEP",
		`{ workers(orderBy: [{field: NODES}, {field: NODES}]) { count } }`:   "twice",
		`{ workerHistory(after: "x") { count } }`:                            "is not an event cursor",
		`{ workerHistory(filter: {since: "2030-01-02 15:04:05"}) { count }}`: "is not a DateTime",
		`{ worker { id } }`:                                                  "exactly one",
		`{ worker(id: "a") { id } }`:                                         "is not a worker's id",
		`{ worker(authority: "a") { history(limit: 1001) { kind } } }`:       "limit: 1001",
		`{ worker(authority: "a") { availability(windowSeconds: 0) { to }}}`: "windowSeconds",
		`{ workers { cuont } }`:                                              `Did you mean "count"`,
		`{ workers { ... @defer { count } } }`:                               "defer",
		`{ workers {`:                                                        "Expected Name",
		``:                                                                   "query: is missing",
		`subscription { workerChanged { cursor } }`:                          "text/event-stream",
	} {
		wantError(t, f.post(query, nil), "BAD_USER_INPUT", words)
	}
	wantError(t, f.post(`query($n: Int) { workers(first: $n) { count } }`, variables{"n": []int{1}}), "BAD_USER_INPUT", "Int")
	wantError(t, f.post(`{ workerHistory(after: "elsewhere-1") { count } }`, nil), "CURSOR_EXPIRED", "cursor expired")
}

func TestUnknownErrorsAreLoggedAndNotShown(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.store.workersFailure.Store(new(errors.New("password=hunter2")))
	r := f.post(`{ workers { count } }`, nil)
	wantError(t, r, "INTERNAL", "internal error")
	if strings.Contains(fmt.Sprint(r), "hunter2") || !strings.Contains(f.log.String(), "hunter2") {
		t.Errorf("response %v, log %q: want the cause in the log alone", r, f.log.String())
	}
	f.store.workersFailure.Store(new(fmt.Errorf("database: %w", domain.ErrUnavailable)))
	wantError(t, f.post(`{ workers { count } }`, nil), "UNAVAILABLE", "database")
}
