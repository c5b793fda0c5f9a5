package graph_test

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/graph"
)

// These tests speak HTTP over pipes, on synctest's clock. A pipe has no buffer,
// so a client that does not read stalls the server's very next write.

const clientTimeout = 30 * time.Second

type pipes struct {
	accepted chan net.Conn
	ctx      context.Context
	close    context.CancelFunc
}

func (p pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }
func (p pipes) Close() error   { p.close(); return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.accepted <- server
	return client, nil
}

func onFakeClock(t *testing.T, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(context.Background())
		p := pipes{make(chan net.Conn), ctx, cancel}
		test(t, startFleetOn(t, graph.Config{ClientTimeout: clientTimeout}, p, p.dial))
	})
}

func wantSubscribers(t *testing.T, f *fleet, want int) {
	t.Helper()
	synctest.Wait()
	if got := f.subscribers(); got != want {
		t.Errorf("subscribers = %d, want %d", got, want)
	}
}

func TestASubscriptionEndsWhenItsTokenExpires(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		onFakeClock(t, func(t *testing.T, f *fleet) {
			token, err := access.MintViewerToken(readToken, time.Minute)
			must(t, err)
			start := time.Now()
			s := subscribe(f, token, changes, nil)
			wantError(t, s.next(), "UNAUTHENTICATED", "expired")
			if lasted := time.Since(start); lasted != time.Minute {
				t.Errorf("an idle subscription lasted %v, want its token's minute", lasted)
			}
			if r, err := s.read(); err == nil {
				t.Errorf("got %+v after the error, want the end", r)
			}
			wantSubscribers(t, f, 0)
		})
	})
}

func TestAnIdleWebSocketClosesWhenItsTokenExpires(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fleet) {
		token, err := access.MintViewerToken(readToken, time.Minute)
		must(t, err)
		f.connect(token).expectClose(4403)
	})
}

func TestAWebSocketMustInitialiseInTime(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, f *fleet) { f.dial(nil).expectClose(4408) })
}

func TestShutdownSaysGoingAway(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, f *fleet) {
		s := f.connect(secret)
		s.subscribe("1", changes, nil)
		s.settle()
		f.shutDown()
		s.expectClose(websocket.StatusGoingAway)
	})
}

func TestASilentWebSocketIsReleased(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fleet) {
		s := f.connect(secret)
		s.subscribe("1", changes, nil)
		s.settle()
		wantSubscribers(t, f, 1)
		time.Sleep(clientTimeout + time.Second)
		wantSubscribers(t, f, 0)
	})
}

func TestAStalledClientDelaysNobodyAndIsReleased(t *testing.T) {
	onEachTransport(t, func(t *testing.T, subscribe subscriber) {
		onFakeClock(t, func(t *testing.T, f *fleet) {
			subscribe(f, secret, changes, nil)
			reader := subscribe(f, secret, changes, nil)
			start := time.Now()
			for i := range 100 {
				_, err := f.coordinator.Register(t.Context(), record(name(i)))
				must(t, err)
				wantJSON(t, reader.next().at("change.worker.authority"), `"`+name(i)+`"`)
			}
			if delay := time.Since(start); delay != 0 {
				t.Errorf("the other subscriber was delayed by %v", delay)
			}
			wantSubscribers(t, f, 2)
			go func() { _, _ = reader.read() }() // it takes the pings until the test ends
			time.Sleep(2 * clientTimeout)
			wantSubscribers(t, f, 1)
		})
	})
}

func TestAnIdleEventStreamIsPinged(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fleet) {
		reply := f.request(http.MethodPost, body(changes, nil), "Authorization", secret, "Accept", "text/event-stream")
		defer reply.Body.Close()
		start, lines := time.Now(), bufio.NewScanner(reply.Body)
		for pings := 0; pings < 7 && lines.Scan(); {
			if lines.Text() == ":" {
				pings++
			}
		}
		if took := time.Since(start); took != time.Minute {
			t.Errorf("seven pings took %v, want one every 10s", took)
		}
	})
}
