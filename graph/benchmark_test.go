package graph_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/graph"
)

const audience = 1000

// listen marks heard as done for each message, until the socket closes.
func listen(b *testing.B, conn *websocket.Conn, heard *sync.WaitGroup) {
	var reader sync.WaitGroup
	b.Cleanup(func() { _ = conn.CloseNow(); reader.Wait() })
	reader.Go(func() {
		for {
			if _, _, err := conn.Read(context.Background()); err != nil {
				return
			}
			heard.Done()
		}
	})
}

// BenchmarkFanOut times one change until the last subscriber has it.
func BenchmarkFanOut(b *testing.B) {
	f := startFleet(b, graph.Config{})
	var heard sync.WaitGroup
	for range audience {
		s := f.connect(secret)
		s.subscribe("1", changes, nil)
		s.settle()
		listen(b, s.conn, &heard)
	}
	for i := 0; b.Loop(); i++ {
		heard.Add(audience)
		_, err := f.coordinator.Register(b.Context(), record(name(i)))
		must(b, err)
		heard.Wait()
	}
}

// BenchmarkBareBroadcast is the floor for [BenchmarkFanOut].
func BenchmarkBareBroadcast(b *testing.B) {
	accepted := make(chan *websocket.Conn, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			accepted <- conn
		}
	}))
	b.Cleanup(server.Close)
	f := &fleet{t: b, url: server.URL, client: server.Client()}
	var heard sync.WaitGroup
	conns := make([]*websocket.Conn, audience)
	for i := range conns {
		listen(b, f.dial(nil).conn, &heard)
		conns[i] = <-accepted
		b.Cleanup(func() { _ = conns[i].CloseNow() })
	}
	event := make([]byte, 150)
	for b.Loop() {
		heard.Add(audience)
		for _, conn := range conns {
			must(b, conn.Write(context.Background(), websocket.MessageText, event))
		}
		heard.Wait()
	}
}

// BenchmarkBurst times 5,000 events that are in memory to one subscriber.
func BenchmarkBurst(b *testing.B) {
	const burst = 5000
	f := startFleet(b, graph.Config{})
	cursor := f.query(`{ workers { eventCursor } }`, nil).at("workers.eventCursor")
	s := f.connect(secret)
	s.subscribe("keeps the events in memory", `subscription { workerSpecChanged { cursor } }`, nil)
	s.settle()
	f.announceMany(burst)
	var heard sync.WaitGroup
	listen(b, s.conn, &heard)
	for i := 0; b.Loop(); i++ {
		_, err := f.coordinator.Cordon(b.Context(), name(0), name(i), time.Time{}) // an idle feed lets go of its events
		must(b, err)
		heard.Add(burst)
		s.subscribe("1", changes, variables{"after": cursor})
		heard.Wait()
		s.send(variables{"type": "complete", "id": "1"})
	}
}

// BenchmarkPage times a page of 100 workers with every plain field.
func BenchmarkPage(b *testing.B) {
	f := startFleet(b, graph.Config{})
	f.announceMany(100)
	query := body(`{ workers { nodes {`+plainFields+`} } }`, nil)
	for b.Loop() {
		reply := f.request(http.MethodPost, query, "Authorization", secret)
		_, err := io.Copy(io.Discard, reply.Body)
		must(b, errors.Join(err, reply.Body.Close()))
	}
}
