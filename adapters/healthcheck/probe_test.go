package healthcheck_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
	"github.com/appproxy-discovery/rollcall/ports"
)

var loopback = healthcheck.NewProber([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")})

// worker is a server that counts its connections.
type worker struct {
	*httptest.Server
	connections atomic.Int32
}

func newWorker(t *testing.T, handle http.HandlerFunc, start func(*httptest.Server)) *worker {
	w := &worker{Server: httptest.NewUnstartedServer(handle)}
	w.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			w.connections.Add(1)
		}
	}
	start(w.Server)
	t.Cleanup(w.Close)
	return w
}

func answer(http.ResponseWriter, *http.Request) {}

var plain, secure = (*httptest.Server).Start, (*httptest.Server).StartTLS

func probeOf(t *testing.T, url string) ports.Probe {
	probe := loopback.Probe(url)
	t.Cleanup(func() { probe.Close() })
	return probe
}

// check repeats one that a busy machine has stalled.
func check(t *testing.T, probe ports.Probe, timeout time.Duration) (err error) {
	for err = ports.ErrStalled; errors.Is(err, ports.ErrStalled); {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		err = probe.Check(ctx)
		cancel()
	}
	return err
}

func TestOneConnectionIsHeldAndItsEndIsKnownAtOnce(t *testing.T) {
	for _, start := range []func(*httptest.Server){plain, secure} {
		w := newWorker(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"api_version": "v2"}`) }, start)
		probe := probeOf(t, w.URL)
		for range 3 {
			if err := check(t, probe, time.Minute); err != nil || probe.Await(t.Context(), time.Millisecond) {
				t.Fatalf("%s: Check = %v, or Await saw the connection close", w.URL, err)
			}
		}
		w.CloseClientConnections() // as a server does with idle ones
		if !probe.Await(t.Context(), time.Hour) || check(t, probe, time.Minute) != nil || w.connections.Load() != 2 {
			t.Errorf("%s: want a closed connection to be noticed and dialled again; got %d connections", w.URL, w.connections.Load())
		}
		w.CloseClientConnections() // between a wait and the next request
		if err := check(t, probe, time.Minute); err != nil {
			t.Errorf("%s: Check on a closed connection = %v", w.URL, err)
		}
		w.Close()
		if closed, err := probe.Await(t.Context(), time.Hour), check(t, probe, time.Minute); !closed || !errors.Is(err, ports.ErrRefused) {
			t.Errorf("%s: after a crash, Await = %v and Check = %v", w.URL, closed, err)
		}
	}
}

func TestAListenerThatNobodyServesIsHung(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, scheme := range []string{"http://", "https://"} {
		url := scheme + listener.Addr().String()
		if err := check(t, probeOf(t, url), 200*time.Millisecond); !errors.Is(err, ports.ErrHung) || loopback.Dial(t.Context(), url) != nil {
			t.Errorf("%s: Check = %v, want ErrHung from a port that accepts", url, err)
		}
	}
}

func TestAConnectionThatTheNetworkDroppedIsNoHang(t *testing.T) {
	var first atomic.Pointer[string]
	w := newWorker(t, func(_ http.ResponseWriter, r *http.Request) {
		if !first.CompareAndSwap(nil, &r.RemoteAddr) && *first.Load() == r.RemoteAddr {
			<-r.Context().Done()
		}
	}, plain)
	probe := probeOf(t, w.URL)
	for i := range 3 {
		if err := check(t, probe, 2*time.Second); err != nil {
			t.Errorf("check %d = %v", i, err)
		}
	}
}

func TestTheLeaderAsksForStatusAndTakesAnythingBelow500(t *testing.T) {
	for status, passes := range map[int]bool{200: true, 302: true, 404: true, 500: false, 503: false} {
		w := newWorker(t, func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != "/status" || len(r.Header) != 1 {
				t.Errorf("asked for %s with %v, want /status and only a User-Agent", r.RequestURI, r.Header)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}, plain)
		if err := check(t, probeOf(t, w.URL), time.Minute); passes && err != nil || !passes && !errors.Is(err, ports.ErrBadAnswer) {
			t.Errorf("status %d: Check = %v", status, err)
		}
	}
}

func TestAnEndlessReplyIsCutShort(t *testing.T) {
	for start, passes := range map[string]bool{"HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n": true, "HTTP/1.1 200 OK\r\nName: ": false, "\x1b[2J": false} {
		w := newWorker(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			for text := start; err == nil; text = strings.Repeat("x", 4096) {
				_, err = io.WriteString(conn, text)
			}
			conn.Close()
		}, plain)
		if err := check(t, probeOf(t, w.URL), time.Minute); passes != (err == nil) || err != nil && (len(err.Error()) > 200 || strings.Contains(err.Error(), "\x1b")) {
			t.Errorf("%q: Check = %.300q, want passes = %v and a short, safe error", start, err, passes)
		}
	}
}

func TestTheLeaderConnectsOnlyInsideItsNetworks(t *testing.T) {
	w := newWorker(t, answer, plain)
	_, port, _ := net.SplitHostPort(w.Listener.Addr().String())
	others := healthcheck.NewProber([]netip.Prefix{netip.MustParsePrefix("127.0.1.0/24"), netip.MustParsePrefix("0.0.0.0/32")})
	for prober, hosts := range map[*healthcheck.Prober][]string{
		others:   {"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "0.0.0.0"},
		loopback: {"user@127.0.0.1", "127.0.0.1:" + port + "/admin?x=", "127.0.0.1:" + port + "#", "127.0.0.1\r\nName: x"},
	} {
		for _, host := range hosts {
			url := "http://" + host + ":" + port
			if err := check(t, prober.Probe(url), time.Minute); err == nil || errors.Is(err, ports.ErrRefused) || prober.Dial(t.Context(), url) == nil {
				t.Errorf("%q: Check = %v, or Dial passed; want both forbidden", url, err)
			}
		}
	}
	if err := check(t, probeOf(t, "http://localhost:"+port), time.Minute); err != nil || w.connections.Load() != 1 {
		t.Errorf("a name inside the networks: Check = %v after %d connections, want only this one", err, w.connections.Load())
	}
}

func TestHealthURLIsVerifiedByTheGivenAuthorityAndName(t *testing.T) {
	w := newWorker(t, func(_ http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2" {
			t.Errorf("credentials = %q, %q", user, password)
		}
	}, secure)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for verify, passes := range map[healthcheck.TLS]bool{
		{}: false, {CAFile: ca}: true, {CAFile: ca, ServerName: "example.com"}: true, {CAFile: ca, ServerName: "other.test"}: false,
	} {
		probe, err := healthcheck.NewWithTLS(strings.Replace(w.URL, "//", "//me:hunter2@", 1), verify)
		if err != nil {
			t.Fatal(err)
		}
		if err := check(t, probe, time.Minute); passes != (err == nil) {
			t.Errorf("%+v: Check = %v, want passes = %v", verify, err, passes)
		}
		probe.Close()
	}
}
