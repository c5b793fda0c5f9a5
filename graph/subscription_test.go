package graph_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
)

const changes = `subscription($after: String) { change: workerStatusChanged(after: $after) { cursor status worker { authority } } }`

func TestEachSubscriptionGetsItsOwnEvents(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		f.announce(record("a"))
		all := subscribe(f, readToken, `subscription { e: workerChanged(kind: [STATUS, SPEC, CORDON]) { event { kind authority } } }`, nil)
		cordons := subscribe(f, readToken, `subscription { e: workerChanged(kind: CORDON) { worker { cordoned } } }`, nil)
		specs := subscribe(f, readToken, `subscription { e: workerSpecChanged { changedFields worker { apiPort } } }`, nil)
		losses := subscribe(f, readToken, `subscription { e: workerStatusChanged(status: LOST) { previousStatus status reason } }`, nil)
		onlyB := subscribe(f, readToken, `subscription { e: workerStatusChanged(authority: "b") { previousStatus worker { authority } } }`, nil)

		moved := record("a")
		moved.Spec.APIPort = 9
		f.announce(moved)
		f.query(`mutation { cordonWorker(authority: "a", reason: "disk") { worker { id } } }`, nil)
		f.lose("a")
		f.announce(record("b"))

		for _, want := range []string{`"SPEC", "authority": "a"`, `"CORDON", "authority": "a"`, `"STATUS", "authority": "a"`, `"STATUS", "authority": "b"`} {
			wantJSON(t, all.next().at("e.event"), `{"kind": `+want+`}`)
		}
		wantJSON(t, cordons.next().at("e"), `{"worker": {"cordoned": true}}`)
		wantJSON(t, specs.next().at("e"), `{"changedFields": ["api_port"], "worker": {"apiPort": 9}}`)
		wantJSON(t, losses.next().at("e"), `{"previousStatus": "ALIVE", "status": "LOST", "reason": "MISSING"}`)
		wantJSON(t, onlyB.next().at("e"), `{"previousStatus": null, "worker": {"authority": "b"}}`)
	})
}

func TestStatusArrivesAtOnceAndOnEachChange(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		s := subscribe(f, readToken, `subscription { s: discoveryStatusChanged { aliveWorkers } }`, nil)
		wantJSON(t, s.next().at("s.aliveWorkers"), "0")
		f.announce(record("a"))
		for alive := ""; alive != "1"; {
			alive = s.next().text("s.aliveWorkers")
		}
	})
}

func TestResumingMissesAndRepeatsNothing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		f.announce(record("a"))
		cursor := f.query(`{ workers { eventCursor } }`, nil).at("workers.eventCursor")
		f.announce(record("b"))
		f.announce(record("c"))
		for _, want := range []string{"b", "c"} {
			r := subscribe(f, readToken, changes, variables{"after": cursor}).next()
			wantJSON(t, r.at("change.worker.authority"), `"`+want+`"`)
			cursor = r.at("change.cursor")
		}
		live := subscribe(f, readToken, changes, variables{"after": cursor})
		f.announce(record("d"))
		wantJSON(t, live.next().at("change.worker.authority"), `"d"`)

		wantError(t, subscribe(f, readToken, changes, variables{"after": "elsewhere-1"}).next(), "CURSOR_EXPIRED", "query the workers again")
	})
}

func TestASubscriptionToNothingIsRefused(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		const query = `subscription($no: Boolean!) { workerChanged @skip(if: $no) { cursor } }`
		wantError(t, subscribe(startFleet(t, graph.Config{}), readToken, query, variables{"no": true}).next(), "BAD_USER_INPUT", "")
	})
}

func TestASubscriberIsToldWhenTheLogMovesOnWithoutIt(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		cursor := f.query(`{ workers { eventCursor } }`, nil).at("workers.eventCursor")
		f.announce(record("a"))
		f.store.pruned.Store(1) // just after the cursor has been accepted
		wantError(t, subscribe(f, readToken, changes, variables{"after": cursor}).next(), "CURSOR_EXPIRED", "cursor expired")
	})
}

func TestABurstArrivesWholeAndInOrder(t *testing.T) {
	const burst = 2500 // more than a page of the log, and than the shared payloads
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		streams := []stream{subscribe(f, readToken, changes, nil), subscribe(f, readToken, changes, nil)}
		f.announceMany(burst)
		for _, s := range streams {
			seen := map[string]bool{}
			for seq := range int64(burst) {
				r := s.next()
				if cursor, err := domain.ParseCursor("cursor", r.text("change.cursor")); err != nil || cursor.Seq != seq+1 {
					t.Fatalf("event %d = %+v", seq+1, r)
				}
				seen[r.text("change.worker.authority")] = true
			}
			if len(seen) != burst {
				t.Errorf("heard of %d workers, want %d", len(seen), burst)
			}
		}
	})
}

func TestSubscribersShareAnExecutionOnlyIfTheyAskTheSame(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	const query = `subscription($after: String, $costly: Boolean!) {
		e: workerStatusChanged(after: $after) { worker { authority history @include(if: $costly) { kind } } } }`
	cursor := f.query(`{ workers { eventCursor } }`, nil).at("workers.eventCursor")
	cheap := overWebSocket(f, readToken, query, variables{"costly": false})
	costly := []stream{
		overWebSocket(f, readToken, query, variables{"costly": true}),
		overWebSocket(f, readToken, query, variables{"costly": true, "after": cursor}),
		overSSE(f, readToken, query, variables{"costly": true}),
	}
	_, err := f.coordinator.Register(t.Context(), record("a"))
	must(t, err)
	wantJSON(t, cheap.next().at("e.worker"), `{"authority": "a"}`)
	for _, s := range costly {
		wantJSON(t, s.next().at("e.worker"), `{"authority": "a", "history": [{"kind": "STATUS"}]}`)
	}
	if reads := f.store.historyReads.Load(); reads != 1 {
		t.Errorf("the history was read %d times, want once", reads)
	}
}

func TestAnEventThatCannotBeBuiltIsNotSkipped(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		const query = `subscription { workerChanged { worker { warnings { code } } } }`
		s := subscribe(f, readToken, query, nil)
		f.store.overlapsFailure.Store(new(errors.New("broken")))
		f.announce(record("a"))
		wantError(t, s.next(), "INTERNAL", "internal error")

		s = subscribe(f, readToken, query, nil)
		f.store.overlapsFailure.Store(new(fmt.Errorf("database: %w", domain.ErrUnavailable)))
		f.announce(record("b"))
		wantDropped(t, s)
	})
}

func wantDropped(t *testing.T, s stream) {
	t.Helper()
	if r, err := s.read(); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %+v (error %v), want the connection dropped, so that the client comes back", r, err)
	}
}

func TestShutdownMakesClientsComeBack(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{})
		s := subscribe(f, readToken, changes, nil)
		f.shutDown()
		wantDropped(t, s)
		adaptertest.Eventually(t, "the subscriber is released", func() bool { return f.subscribers() == 0 })
	})
}

func TestAQueryOnAStreamCompletes(t *testing.T) {
	onEachTransport(t, func(t *testing.T, run subscriber) {
		s := run(startFleet(t, graph.Config{}), secret, `{ workers { count } }`, nil)
		wantJSON(t, s.next().Data, `{"workers": {"count": 0}}`)
		if _, err := s.read(); !errors.Is(err, io.EOF) {
			t.Errorf("after the answer: %v, want complete", err)
		}
	})
}

func TestCompleteStopsOneSubscriptionAndFreesItsID(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	s := f.connect(secret)
	s.subscribe("1", changes, nil)
	s.subscribe("2", changes, nil)
	s.send(variables{"type": "complete", "id": "1"})
	s.settle()
	adaptertest.Eventually(t, "one subscriber is left", func() bool { return f.subscribers() == 1 })
	f.announce(record("a"))
	if m := s.expect("next"); m.ID != "2" {
		t.Errorf("event for %q, want 2", m.ID)
	}
	for range 20 {
		s.subscribe("1", `{ __typename }`, nil)
		s.expect("next")
		s.expect("complete")
	}
}

func TestBreachesOfTheProtocolCloseAWebSocket(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	subscribe := variables{"type": "subscribe", "id": "1", "payload": variables{"query": changes}}
	for _, test := range []struct {
		messages []variables
		code     websocket.StatusCode
	}{
		{[]variables{{"type": "connection_init"}}, 4429},
		{[]variables{subscribe, subscribe}, 4409},
		{[]variables{{"type": "start"}}, 4400},
		{[]variables{{"type": 7}}, 4400},
		{[]variables{{"type": "subscribe", "id": "1"}}, 4400},
	} {
		s := f.connect(secret)
		for _, m := range test.messages {
			s.send(m)
		}
		s.expectClose(test.code)
	}
	early := f.dial(nil)
	early.send(subscribe)
	early.expectClose(4401)
	legacy, _ := f.tryDial(nil, "graphql-ws")
	legacy.expectClose(4406)
}
