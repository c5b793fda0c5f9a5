package upstream_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/upstream"
)

func newProxy(t *testing.T, first string, others ...string) *upstream.Proxy {
	t.Helper()
	proxy, err := upstream.New(slog.New(slog.DiscardHandler), first, others...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { proxy.Close() })
	return proxy
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func send(proxy http.Handler, method, body string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, "/api/circuit/a%2Fb?x=1", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-BackendAI-Token", "token")
	proxy.ServeHTTP(reply, request)
	return reply
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, r.Method, r.RequestURI, r.Header.Get("X-BackendAI-Token"), string(body), err)
}

func TestRequestReachesTheFirstCoordinatorThatConnects(t *testing.T) {
	reply := send(newProxy(t, "http://"+adaptertest.FreeAddr(t), listen(t, echo)+"/prefix"), http.MethodPost, "body")
	if got, want := fmt.Sprint(reply.Code, " ", reply.Body), "201 POST /prefix/api/circuit/a%2Fb?x=1 token body <nil>\n"; got != want {
		t.Errorf("reply = %q, want %q", got, want)
	}
}

func TestOnlyAReadIsRepeatedOnceItWasSent(t *testing.T) {
	hangsUp := listen(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	proxy := newProxy(t, hangsUp, listen(t, echo))
	for method, want := range map[string]int{http.MethodGet: http.StatusCreated, http.MethodPost: http.StatusBadGateway} {
		if got := send(proxy, method, "").Code; got != want {
			t.Errorf("%s = %d, want %d", method, got, want)
		}
	}
}

func TestLoopIsRefused(t *testing.T) {
	var outer atomic.Pointer[upstream.Proxy]
	inner := newProxy(t, listen(t, func(w http.ResponseWriter, r *http.Request) { outer.Load().ServeHTTP(w, r) }))
	outer.Store(newProxy(t, listen(t, inner.ServeHTTP)))
	if got := send(outer.Load(), http.MethodGet, "").Code; got != http.StatusLoopDetected {
		t.Errorf("status = %d, want 508", got)
	}
}

func TestLargeBodyIsRefused(t *testing.T) {
	if got := send(newProxy(t, listen(t, echo)), http.MethodPost, strings.Repeat("x", 1<<20+1)).Code; got != http.StatusRequestEntityTooLarge {
		t.Errorf("status = %d, want 413", got)
	}
}
