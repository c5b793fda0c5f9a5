package graph_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
)

func TestHTTPNeedsATokenAndAnAllowedOrigin(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	for _, accept := range []string{"application/json", "text/event-stream"} {
		for _, test := range []struct {
			token, origin, code string
			status              int
		}{
			{"", "", "UNAUTHENTICATED", http.StatusUnauthorized},
			{"wrong", "https://admin.example", "UNAUTHENTICATED", http.StatusUnauthorized},
			{secret, "https://other.example", "FORBIDDEN", http.StatusForbidden},
		} {
			r := f.send(http.MethodPost, body(`{ workers { count } }`, nil), "Accept", accept, "Authorization", test.token, "Origin", test.origin)
			if r.status != test.status || r.code() != test.code || r.Data != nil {
				t.Errorf("%s, %+v: got %+v", accept, test, r)
			}
		}
	}
}

func TestAViewerCannotMutate(t *testing.T) {
	const retire = `mutation { retireWorker(authority: "a") { worker { id } } }`
	onEachTransport(t, func(t *testing.T, run subscriber) {
		f := startFleet(t, graph.Config{})
		f.announce(record("a"))
		wantError(t, run(f, readToken, retire, nil).next(), "FORBIDDEN", "may only query")
		wantError(t, f.send(http.MethodPost, body(retire, nil), "X-BackendAI-Token", readToken), "FORBIDDEN", "may only query")
		wantJSON(t, run(f, readToken, `{ viewer { role expiresAt } worker(authority: "a") { status } }`, nil).next().Data,
			`{"viewer": {"role": "VIEWER", "expiresAt": null}, "worker": {"status": "ALIVE"}}`)
	})
}

func TestAWebSocketsTokenComesOnTheHandshakeOrInTheInit(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	for _, test := range []struct {
		header  http.Header
		payload any
		role    string
	}{
		{http.Header{"X-Backendai-Token": {secret}}, nil, "OPERATOR"},
		{http.Header{"Authorization": {"Bearer " + readToken}}, variables{"other": 1}, "VIEWER"},
		{http.Header{"Origin": {"https://admin.example"}}, variables{"authorization": secret}, "OPERATOR"},
		{http.Header{"X-Backendai-Token": {"stale"}}, variables{"Authorization": "Bearer " + readToken}, "VIEWER"},
		{nil, variables{"x-backendai-token": secret}, "OPERATOR"},
		{http.Header{"Authorization": {readToken}}, variables{"x-backendai-token": "a.users.jwt"}, "VIEWER"},
		{nil, nil, ""},
		{nil, variables{"Authorization": "Bearer wrong"}, ""},
		{nil, "no object", ""},
	} {
		s := f.dial(test.header)
		s.send(variables{"type": "connection_init", "payload": test.payload})
		if test.role == "" {
			s.expectClose(4403)
			continue
		}
		s.expect("connection_ack")
		s.subscribe("1", `{ viewer { role } }`, nil)
		if got := s.expect("next").response(t).text("viewer.role"); got != test.role {
			t.Errorf("%+v: role = %s", test, got)
		}
	}
	if _, status := f.tryDial(http.Header{"Origin": {"https://other.example"}, "Authorization": {secret}}, "graphql-transport-ws"); status != http.StatusForbidden {
		t.Errorf("handshake from another origin = %d, want 403", status)
	}
}

func TestAPanicClosesOnlyItsOwnWebSocket(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(graph.NewHandler(nil, graph.Config{
		ClientTimeout: 3 * patience, Log: slog.New(slog.DiscardHandler),
		Authenticate: func(r *http.Request) (domain.Grant, error) {
			if r.Header.Get("Authorization") != "" {
				panic("a host's own bug")
			}
			return domain.Grant{Role: domain.Viewer}, nil
		},
	}))
	t.Cleanup(server.Close)
	f := &fleet{t: t, url: server.URL, client: server.Client()}
	for _, token := range []string{"any", ""} {
		s := f.dial(nil)
		s.send(variables{"type": "connection_init", "payload": variables{"Authorization": token}})
		if token == "" {
			s.expect("connection_ack")
		} else if m, err := s.receive(); err == nil {
			t.Errorf("got %s, want the connection closed", m.Type)
		}
	}
}

func TestWithoutAuthenticateNobodyGetsIn(t *testing.T) {
	w := httptest.NewRecorder()
	graph.NewHandler(nil, graph.Config{}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body(`{ __typename }`, nil))))
	if w.Code != http.StatusForbidden {
		t.Errorf("status = %d, want 403", w.Code)
	}
}
