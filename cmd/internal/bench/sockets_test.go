package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const statusSubscription = `subscription { workerStatusChanged { cursor status previousStatus reason occurredAt worker { id authority } } }`

// sampleEvent is what that subscription delivers, for the floor to send.
var sampleEvent = []byte(`{"id":"1","type":"next","payload":{"data":{"workerStatusChanged":{"cursor":"0123456789ab-10001",` +
	`"status":"LOST","previousStatus":"ALIVE","reason":"UNREGISTERED","occurredAt":"2026-01-01T00:00:00.000000Z",` +
	`"worker":{"id":"00000000-0000-0000-0000-000000000000","authority":"worker-00000000"}}}}}`)

// audience is a set of WebSocket clients that count the events that they receive.
type audience struct {
	t       testing.TB
	arrived chan struct{}
	conns   []*websocket.Conn
}

func newAudience(t testing.TB) *audience { return &audience{t: t, arrived: make(chan struct{}, 1<<16)} }

func (a *audience) dial(url string) *websocket.Conn {
	conn, _, err := websocket.Dial(a.t.Context(), url, &websocket.DialOptions{ //nolint:bodyclose // Dial owns the body
		Subprotocols: []string{"graphql-transport-ws"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + harness.Secret}},
	})
	must(a.t, err)
	a.conns = append(a.conns, conn)
	return conn
}

// subscribe returns a connection that has subscribed and is not being read.
func (a *audience) subscribe(c *coordinator, query string) *websocket.Conn {
	return a.subscribeMany(c, query, 1)[0]
}

// subscribeMany waits for all at once, since a scrape takes longer than a subscription.
func (a *audience) subscribeMany(c *coordinator, query string, count int) (conns []*websocket.Conn) {
	want := c.metric("rollcall_subscribers") + float64(count)
	for range count {
		conns = append(conns, a.ask(c, query))
	}
	c.Await("the subscriptions", func() bool { return c.metric("rollcall_subscribers") >= want })
	return conns
}

func (a *audience) ask(c *coordinator, query string) *websocket.Conn {
	ctx, conn := a.t.Context(), a.dial(c.URL+"/graphql")
	must(a.t, conn.Write(ctx, websocket.MessageText, []byte(`{"type":"connection_init"}`)))
	_, _, err := conn.Read(ctx)
	must(a.t, err)
	message, err := json.Marshal(map[string]any{"id": "1", "type": "subscribe", "payload": map[string]string{"query": query}})
	must(a.t, err)
	must(a.t, conn.Write(ctx, websocket.MessageText, message))
	return conn
}

func (a *audience) listen(conn *websocket.Conn) {
	go func() {
		ctx := context.Background() // a cancellable one costs each read a timer
		var message bytes.Buffer
		for {
			_, reader, err := conn.Reader(ctx)
			if message.Reset(); err == nil {
				_, err = io.Copy(&message, reader)
			}
			switch {
			case err != nil:
				return
			case bytes.Contains(message.Bytes(), []byte(`"ping"`)):
				_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"pong"}`)) // the next read fails too
			case bytes.Contains(message.Bytes(), []byte(`"cursor"`)):
				a.arrived <- struct{}{}
			}
		}
	}()
}

// time returns how long after the start of cause the audience has had count events.
func (a *audience) time(count int, cause func()) float64 {
	giveUp := time.NewTimer(time.Minute)
	defer giveUp.Stop()
	caused := make(chan struct{})
	defer func() { <-caused }()
	return timed(func() {
		go func() { defer close(caused); cause() }()
		for range count {
			select {
			case <-a.arrived:
			case <-giveUp.C:
				a.t.Fatal("an event did not arrive")
			}
		}
	})
}

func (a *audience) leave() {
	for _, conn := range a.conns {
		_ = conn.CloseNow() // it may have been dropped already
	}
}

// bareSockets connects listening clients to a server with no protocol, and
// returns a function that sends each of them one event.
func (a *audience) bareSockets(clients int) (broadcast func()) {
	accepted := make(chan *websocket.Conn)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			accepted <- conn
		}
	}))
	defer server.Close() // which leaves accepted connections alone
	var conns []*websocket.Conn
	for range clients {
		a.listen(a.dial(server.URL))
		conns = append(conns, <-accepted)
	}
	a.conns = append(a.conns, conns...)
	return func() {
		for _, conn := range conns {
			if err := conn.Write(context.Background(), websocket.MessageText, sampleEvent); err != nil {
				a.t.Error(err)
			}
		}
	}
}
