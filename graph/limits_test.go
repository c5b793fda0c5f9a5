package graph_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/graph"
)

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+" ", i, i+1)
	}
	return text.String()
}

func TestOversizedQueriesAreRefusedBeforeAnyRead(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	before := f.store.reads.Load()
	for _, test := range []struct{ query, words string }{
		{"{ __typename }" + strings.Repeat(" ", 64<<10), "longer than 65536 bytes"},
		{`{ workers(filter: {status: [` + strings.Repeat("LOST ", 5000) + `]}) { count } }`, "token limit of 5000"},
		{`{ __type(name: "Worker") {` + strings.Repeat("ofType {", 19) + "name" + strings.Repeat("}", 21), "depth limit of 20"},
		{"{" + repeat(101, "a%[1]d: workers { count }") + "}", "more than 100 aliases"},
		{"{" + strings.Repeat("__typename ", 1001) + "}", "more than 1000 fields"},
		{"{ ...f0 }" + repeat(60, "fragment f%d on Query { ...f%d ...f%[2]d }") + "fragment f60 on Query { __typename }", "more than 1000 fields"},
		{"{ ...f } fragment f on Query { ...f }", "include itself"},
		{`{ workers(first: 1000) { nodes { history(limit: 1000) { kind } } } }`, "complexity limit"},
		{`query($n: Int) { workers(limit: $n) { nodes { history(limit: $n) { kind } } } }`, "complexity limit"},
		{`query($n: Int) { workers(first: $n) { nodes { history(limit: null) { kind } } } workers(first: $n) { nodes { h: history(limit: 250) { kind } } } }`, "complexity limit"},
		{`query($a: [String!]) { workers(filter: {authority: $a}) { count } }`, "has 1001 values"},
	} {
		wantError(t, f.post(test.query, variables{"n": 1000, "a": make([]string, 1001)}), "BAD_USER_INPUT", test.words)
	}
	if reads := f.store.reads.Load() - before; reads != 0 {
		t.Errorf("%d reads, want none", reads)
	}
}

func TestAFullPageOfEveryPlainFieldIsAllowed(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	f.announceMany(1001)
	r := f.query(`{ workers(first: 1000) { count edges { cursor node {`+plainFields+` warnings { message } availability { uptime flaps } } } } }`, nil)
	if got := len(r.at("workers.edges").([]any)); got != 1000 {
		t.Errorf("page = %d workers, want 1000", got)
	}
}

func TestUnreadableRequestsGetAStatusAndAReason(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	const good = `{"query": "{ __typename }"}`
	for _, test := range []struct {
		method, contentType, body string
		status                    int
		words                     string
	}{
		{http.MethodGet, "application/json", "", http.StatusMethodNotAllowed, "POST"},
		{http.MethodPost, "text/plain", good, http.StatusUnsupportedMediaType, "application/json"},
		{http.MethodPost, "application/json", "{", http.StatusBadRequest, "JSON"},
		{http.MethodPost, "application/json", "[" + good + "]", http.StatusBadRequest, "one GraphQL request"},
		{http.MethodPost, "application/json", good + good, http.StatusBadRequest, "one GraphQL request"},
		{http.MethodPost, "application/json", good + strings.Repeat(" ", 1<<20), http.StatusRequestEntityTooLarge, "1 MiB"},
	} {
		r := f.send(test.method, test.body, "Authorization", secret, "Content-Type", test.contentType)
		wantError(t, r, "BAD_USER_INPUT", test.words)
		if r.status != test.status {
			t.Errorf("status for %q = %d, want %d", test.words, r.status, test.status)
		}
	}
}

func TestAnOversizedMessageClosesItsWebSocket(t *testing.T) {
	t.Parallel()
	s := startFleet(t, graph.Config{}).connect(secret)
	_ = s.conn.Write(s.ctx, websocket.MessageText, make([]byte, 1<<20+2)) // the close may overtake it
	s.expectClose(websocket.StatusMessageTooBig)
}

func TestSubscriptionsOnOneConnectionAreLimited(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{MaxSubscriptionsPerConnection: 2})
	s := f.connect(secret)
	for _, id := range []string{"1", "2", "3"} {
		s.subscribe(id, changes, nil)
	}
	wantError(t, s.expect("error").response(t), "BAD_USER_INPUT", "limit of 2")
	s.send(variables{"type": "complete", "id": "1"})
	s.subscribe("3", changes, nil)
	if messages := s.settle(); len(messages) != 0 {
		t.Errorf("got %s after one was completed, want the next to be taken", messages)
	}
}

func TestSubscriptionsInAllAreLimited(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		f := startFleet(t, graph.Config{MaxSubscriptions: 1})
		wantError(t, subscribe(f, secret, changes, variables{"after": "bad"}).next(), "BAD_USER_INPUT", "after") // and takes no seat
		first := f.connect(secret)
		first.subscribe("1", changes, nil)
		first.settle()
		wantError(t, subscribe(f, secret, changes, nil).next(), "UNAVAILABLE", "limit of 1")
		must(t, first.conn.CloseNow())
		adaptertest.Eventually(t, "the seat is free again", func() bool {
			return subscribe(f, secret, `subscription { discoveryStatusChanged { health } }`, nil).next().code() == ""
		})
	})
}
