package httpserver

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
)

// oneConn is a listener with a single client, on a pipe.
type oneConn chan net.Conn

func (oneConn) Addr() net.Addr { return &net.TCPAddr{} }
func (l oneConn) Close() error { close(l); return nil }

func (l oneConn) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSlowClientsAreDroppedButStreamsAreNot(t *testing.T) {
	const streamLife = time.Hour
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/stream" {
			return
		}
		select {
		case <-r.Context().Done():
		case <-time.After(streamLife):
		}
	})
	for sent, want := range map[string]time.Duration{
		"GET / HTTP/1.1\r\nHost:":                                                           headerTimeout,
		"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{":                           requestTimeout,
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n":                                                 idleTimeout,
		"POST /stream HTTP/1.0\r\nAccept: text/event-stream\r\nContent-Length: 2\r\n\r\n{}": streamLife,
	} {
		synctest.Test(t, func(t *testing.T) {
			client, conn := net.Pipe()
			listener := make(oneConn, 1)
			listener <- conn
			guard, err := access.New(access.Config{})
			if err != nil {
				t.Fatal(err)
			}
			server := &Server{listener: listener, guard: guard, handler: handler, shutdownTimeout: time.Second, log: slog.New(slog.DiscardHandler)}
			ctx, stop := context.WithCancel(t.Context())
			start := time.Now()
			go func() {
				defer stop()
				fmt.Fprint(client, sent)
				_, _ = io.Copy(io.Discard, client) // until the server hangs up
				if got := time.Since(start); got != want {
					t.Errorf("%q was dropped after %v, want %v", sent, got, want)
				}
			}()
			if err := server.Run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnUnusedConnectionDoesNotHoldUpAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := net.Pipe()
		listener := make(oneConn, 1)
		listener <- conn
		server := &Server{listener: listener, shutdownTimeout: time.Minute, log: slog.New(slog.DiscardHandler)}
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		start := time.Now()
		if err := server.Run(ctx); err != nil || time.Since(start) > 2*time.Second {
			t.Errorf("Run returned %v after %v, want nil soon after its second", err, time.Since(start))
		}
	})
}
