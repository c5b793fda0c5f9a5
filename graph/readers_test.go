package graph_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
)

func (f *fleet) announceFiltered(count int) {
	f.t.Helper()
	records := make([]domain.Record, count)
	for i := range records {
		records[i] = record(name(i))
		for j := range domain.MaxAppFilters {
			records[i].Spec.AppFilters = append(records[i].Spec.AppFilters, domain.AppFilter{Key: "user", Value: name(j)})
		}
	}
	f.announce(records...)
}

// longName makes a large answer of few values.
var longName = strings.Repeat("n", 30<<10)

func TestAnyNumberOfWindowsTakesTwoReadsAtMost(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fleet) {
		f.announceMany(2)
		time.Sleep(time.Minute)
		f.lose(name(0))
		time.Sleep(20 * time.Second)
		r := f.query(`{ workers { nodes {`+repeat(100, "a%[2]d: availability(windowSeconds: %[2]d) { flaps periods { status } }")+`} } }`, nil)
		wantJSON(t, r.at("workers.nodes.a10"), `[{"flaps": 0, "periods": [{"status": "LOST"}]}, {"flaps": 0, "periods": [{"status": "ALIVE"}]}]`)
		wantJSON(t, r.at("workers.nodes.a40"), `[{"flaps": 1, "periods": [{"status": "ALIVE"}, {"status": "LOST"}]}, {"flaps": 0, "periods": [{"status": "ALIVE"}]}]`)
		if reads := f.store.historyReads.Load(); reads > 2 {
			t.Errorf("the history was read %d times, want twice at most", reads)
		}
	})
}

func TestFiltersAndLabelsAreWrittenAsSelected(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	r := record("a")
	r.Spec.AppFilters, r.Labels = []domain.AppFilter{{Key: "a", Value: `"é\`}, {Key: "b", Value: "2"}}, map[string]string{"zone": "z"}
	f.announce(r)
	wantJSON(t, f.query(`{ worker(authority: "a") {
		appFilters { v: value key @skip(if: true) ...on AppFilter { __typename v: value } }
		none: appFilters { key @skip(if: true) }
		instances { labels { __typename key value } } } }`, nil).at("worker"), `{
		"appFilters": [{"v": "\"é\\", "__typename": "AppFilter"}, {"v": "2", "__typename": "AppFilter"}], "none": [{}, {}],
		"instances": [{"labels": [{"__typename": "WorkerLabel", "key": "zone", "value": "z"}]}]}`)
}

func TestAFilterCostsNoAllocationOfItsOwn(t *testing.T) {
	f := startFleet(t, graph.Config{})
	f.announceFiltered(10)
	query := body(`{ workers { nodes {`+repeat(20, "a%[1]d: appFilters { key value }")+`} } }`, nil)
	allocations := testing.AllocsPerRun(1, func() { must(t, f.request(http.MethodPost, query, "Authorization", readToken).Body.Close()) })
	if filters := 10 * 20 * domain.MaxAppFilters; allocations > float64(5*filters) {
		t.Errorf("%.0f allocations for %d filters", allocations, filters)
	}
}

func TestATooLargeAnswerIsRefusedOnEveryTransport(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		events := subscribe(f, readToken, `subscription { workerChanged { worker { ...f b: appFilters { ...g } c: appFilters { ...g } } } }
			fragment f on Worker { appFilters { ...g } } fragment g on AppFilter { `+longName+`: key }`, nil)
		f.announceFiltered(10)
		wantError(t, events.next(), "BAD_USER_INPUT", "more than 16 MiB")
		query := `{ workers { nodes { appFilters { ` + longName + `: __typename } } } }`
		wantError(t, f.post(query, nil), "BAD_USER_INPUT", "more than 64 MiB")
		wantError(t, subscribe(f, readToken, query, nil).next(), "BAD_USER_INPUT", "more than 64 MiB")
	})
}

func TestLargeAnswersAndEventsArriveWhole(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		selection := `{ authority ` + repeat(20, "a%[1]d: appFilters { value }") + `}`
		events := subscribe(f, readToken, `subscription { workerChanged { worker `+selection+` } }`, nil)
		f.announceFiltered(3)
		seen := map[string]bool{}
		for range 3 {
			r := events.next()
			seen[r.text("workerChanged.worker.authority")] = len(r.at("workerChanged.worker.a19").([]any)) == domain.MaxAppFilters
		}
		r := subscribe(f, readToken, `{ a: workers { nodes `+selection+` } b: workers { count } }`, nil).next()
		for i := range 3 {
			if !seen[name(i)] || !strings.Contains(r.text("a.nodes.authority"), name(i)) || r.text("b.count") != "3" {
				t.Errorf("%s is missing or cut short", name(i))
			}
		}
	})
}

func TestQueriesTakeTurnsAndDelayNoOtherKindOfWork(t *testing.T) {
	for query, atOnce := range map[string]int64{
		`{ workers(first: 1000) { nodes { id } } }`:                         1,
		`{ a: workers(first: 5) { count } b: workers(first: 5) { count } }`: 4,
	} {
		onFakeClock(t, func(t *testing.T, f *fleet) {
			f.announceMany(1)
			events := overWebSocket(f, readToken, changes, nil)
			stall := make(chan struct{})
			f.store.stall.Store(&stall)
			var readers sync.WaitGroup
			codes := make([]string, 6)
			for i := range codes {
				readers.Go(func() { codes[i] = f.post(query, nil).code() })
			}
			time.Sleep(time.Second)
			if reads := f.store.reads.Load(); reads != atOnce {
				t.Errorf("%s: %d reads at once, want %d", query, reads, atOnce)
			}
			f.query(`{ discoveryStatus { health } }`, nil)
			f.query(`mutation { retireWorker(authority: "w-0000") { worker { status } } }`, nil)
			if r := events.next(); r.code() != "" {
				t.Errorf("event: %+v", r.Errors)
			}
			time.Sleep(time.Minute)
			close(stall)
			readers.Wait()
			if refused := strings.Count(fmt.Sprint(codes), "UNAVAILABLE"); refused != len(codes)-int(atOnce) {
				t.Errorf("%s: codes = %q, want those that waited a minute refused", query, codes)
			}
			f.query(query, nil)
		})
	}
}

func TestUnreadAnswersAreBounded(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fleet) {
		f.announceFiltered(5)
		query := body(`{ workers { nodes { appFilters { `+longName+`: key } } } }`, nil) // 38 MiB
		first := f.request(http.MethodPost, query, "Authorization", readToken)
		second := make(chan *http.Response, 1)
		go func() { second <- f.request(http.MethodPost, query, "Authorization", readToken) }() //nolint:bodyclose // it is closed below
		time.Sleep(time.Second)
		synctest.Wait()
		if len(second) > 0 {
			t.Error("a second answer was built while the first was unread")
		}
		time.Sleep(3 * time.Second)
		synctest.Wait()
		if _, err := io.Copy(io.Discard, first.Body); err == nil {
			t.Error("a client that did not read was left to hold up the next")
		}
		must(t, first.Body.Close())
		reply := <-second
		if must(t, reply.Body.Close()); reply.ContentLength != first.ContentLength {
			t.Errorf("the second answer has %d bytes, want %d", reply.ContentLength, first.ContentLength)
		}
	})
}

func TestABurstOfCostlyEventsIsReadInParts(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	cursor := f.query(`{ workers { eventCursor } }`, nil).at("workers.eventCursor")
	f.announceMany(30)
	s := overSSE(f, readToken, `subscription($after: String) { e: workerChanged(after: $after) {
		event { authority } worker { history(limit: 1000) { authority } } } }`, variables{"after": cursor})
	for range 30 {
		r := s.next()
		wantJSON(t, r.at("e.worker.history.authority"), fmt.Sprintf("[%q]", r.text("e.event.authority")))
	}
	if reads := f.store.historyReads.Load(); reads != 4 {
		t.Errorf("the history was read %d times, want 4: eight workers at a time", reads)
	}
}

func TestAPeriodCostsFewAllocations(t *testing.T) {
	const flaps, aliases = 100, 50
	f := startFleet(t, graph.Config{})
	for range flaps {
		f.announce(record("a"))
		f.lose("a")
	}
	query := body(`{ worker(authority: "a") { availability {`+repeat(aliases, "a%[1]d: periods { status reason from to }")+`} } }`, nil)
	allocations := testing.AllocsPerRun(1, func() { must(t, f.request(http.MethodPost, query, "Authorization", readToken).Body.Close()) })
	if periods := 2 * flaps * aliases; allocations > float64(20*periods) {
		t.Errorf("%.0f allocations for %d periods", allocations, periods)
	}
}

func TestSubscriptionsHoldBoundedRequests(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{MaxSubscriptionsPerConnection: 1000})
	long := `subscription { workerChanged { cursor } } ` + repeat(8, "query q%[1]d { ...f%[1]d } fragment f%[1]d on Query { worker(authority: \"a\") { history(kind: ["+strings.Repeat("SPEC ", 550)+"]) { kind } } }")
	for _, distinct := range []bool{false, true} {
		s := f.connect(readToken)
		for i := range 100 {
			query := strings.Replace(long, "subscription", "subscription s", 1)
			if distinct {
				query += fmt.Sprint("#", i)
			}
			s.send(variables{"type": "subscribe", "id": fmt.Sprint(i), "payload": variables{"query": query, "operationName": "s"}})
		}
		if refused := s.settle(); len(refused) > 0 != distinct || len(refused) > 50 {
			t.Errorf("distinct = %v: %d were refused", distinct, len(refused))
		} else if distinct {
			wantError(t, refused[0].response(t), "UNAVAILABLE", "96 MiB")
		}
	}
}
