package httpserver_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
	"github.com/appproxy-discovery/rollcall/domain"
)

// start returns the server's URL, and a function that stops it and waits.
func start(t *testing.T, config httpserver.Config, handler http.Handler) (url string, stop func()) {
	t.Helper()
	config.Listen, config.Guard, config.Log = "127.0.0.1:0", newGuard(t, access.Config{}), slog.New(slog.DiscardHandler)
	server, err := httpserver.Listen(config, handler)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return server.URL(), func() { cancel(); running.Wait() }
}

// open returns once the headers have arrived.
func open(t *testing.T, url, accept string) io.Reader {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Accept", accept)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	t.Cleanup(func() { _ = reply.Body.Close() })
	return reply.Body
}

func TestShutdownEndsStreamsAndLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	streamEnded := make(chan struct{})
	var socketReturned atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(streamEnded)
	})
	mux.HandleFunc("/request", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-streamEnded
		fmt.Fprint(w, "context: ", r.Context().Err())
	})
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		defer socketReturned.Store(true)
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			<-r.Context().Done()
			_ = conn.CloseNow()
		}
	})
	url, stop := start(t, httpserver.Config{ShutdownTimeout: time.Hour}, mux)
	open(t, url+"/events", "text/event-stream")
	request := open(t, url+"/request", "application/json")
	conn, _, err := websocket.Dial(t.Context(), url+"/socket", nil) //nolint:bodyclose // the library closes it
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })

	stop()
	if !socketReturned.Load() {
		t.Error("Run returned before the WebSocket's handler")
	}
	if body, err := io.ReadAll(request); string(body) != "context: <nil>" {
		t.Errorf("the request got %q, %v; want it to finish undisturbed", body, err)
	}
}

func TestShutdownCutsOffARequestThatNeverEnds(t *testing.T) {
	t.Parallel()
	url, stop := start(t, httpserver.Config{ShutdownTimeout: time.Millisecond}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-t.Context().Done()
	}))
	request := open(t, url, "application/json")
	stop()
	if _, err := io.ReadAll(request); err == nil {
		t.Error("the request ended well, want it cut off")
	}
}

func TestTLSAdmitsOnlyClientsOfTheAuthority(t *testing.T) {
	t.Parallel()
	ca := adaptertest.NewCA(t)
	pair := ca.Issue("coordinator")
	url, _ := start(t, httpserver.Config{CertFile: pair.CertFile, KeyFile: pair.KeyFile, ClientCAFile: ca.CertFile}, says("hello"))
	member := ca.ClientConfig("worker")
	stranger := adaptertest.NewCA(t).ClientConfig("stranger")
	stranger.RootCAs = member.RootCAs
	for name, config := range map[string]*tls.Config{"member": member, "stranger": stranger, "anonymous": {RootCAs: member.RootCAs}} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		reply, err := client.Get(url)
		if err == nil {
			must(t, reply.Body.Close())
		}
		if admitted := err == nil; admitted != (name == "member") {
			t.Errorf("%s: admitted = %v (%v)", name, admitted, err)
		}
	}
}

func TestListenNamesTheSettingAtFault(t *testing.T) {
	t.Parallel()
	pair := adaptertest.NewCA(t).Issue("coordinator")
	const loopback = "127.0.0.1:0"
	for _, test := range []struct {
		config httpserver.Config
		field  string
	}{
		{httpserver.Config{Listen: "10200"}, "listen"},
		{httpserver.Config{Listen: "127.0.0.1:70000"}, "listen"},
		{httpserver.Config{Listen: ":0"}, "listen"},
		{httpserver.Config{Listen: loopback, CertFile: pair.CertFile}, "tls-key"},
		{httpserver.Config{Listen: loopback, ClientCAFile: pair.CertFile}, "tls-cert"},
		{httpserver.Config{Listen: loopback, CertFile: pair.KeyFile, KeyFile: pair.CertFile}, "tls-cert"},
		{httpserver.Config{Listen: loopback, CertFile: pair.CertFile, KeyFile: pair.KeyFile, ClientCAFile: pair.KeyFile}, "tls-client-ca"},
	} {
		test.config.Guard = newGuard(t, access.Config{})
		_, err := httpserver.Listen(test.config, says(""))
		if fieldErr, ok := errors.AsType[*domain.FieldError](err); !ok || fieldErr.Field != test.field {
			t.Errorf("%+v: error %v, want one for %s", test.config, err, test.field)
		}
	}
}
