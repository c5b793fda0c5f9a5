package httpserver_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
)

func newGuard(t *testing.T, config access.Config) *access.Guard {
	t.Helper()
	guard, err := access.New(config)
	must(t, err)
	return guard
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

func TestEachRouteReachesItsHandler(t *testing.T) {
	handler := httpserver.NewHandler(httpserver.Routes{
		Guard:   newGuard(t, access.Config{Secret: "secret", ReadToken: "read", AllowedOrigins: []string{"https://admin.example"}}),
		GraphQL: says("graphql"), REST: says("rest"), UI: says("ui"), Metrics: says("metrics"), ServiceDiscovery: says("targets"),
		Ready: func(context.Context) error { return errors.New("db.internal refused") },
	})
	for _, test := range []struct {
		path, token, origin string
		status              int
		body                string
	}{
		{"/graphql", "", "", http.StatusOK, "graphql"},
		{"/api/worker", "", "", http.StatusOK, "rest"},
		{"/v1/api/worker", "", "", http.StatusOK, "rest"},
		{"/playground", "", "", http.StatusOK, "ui"},
		{"/embed/rollcall.js", "", "https://admin.example", http.StatusOK, "ui"},
		{"/metrics", "read", "", http.StatusOK, "metrics"},
		{"/metrics/service_discovery", "read", "", http.StatusOK, "targets"},
		{"/health/livez", "", "", http.StatusOK, "ok"},
		{"/health/readyz", "", "", http.StatusServiceUnavailable, "not ready"},
		{"/metrics", "", "", http.StatusUnauthorized, "UNAUTHENTICATED"},
		{"/metrics/service_discovery", "wrong", "", http.StatusUnauthorized, "UNAUTHENTICATED"},
		{"/api/worker", "secret", "https://other.example", http.StatusForbidden, "allow-origin"},
	} {
		r := httptest.NewRequest(http.MethodGet, test.path, nil)
		r.Header.Set("Authorization", test.token)
		r.Header.Set("Origin", test.origin)
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		if body := w.Body.String(); w.Code != test.status || !strings.Contains(body, test.body) || strings.Contains(body, "db.internal") {
			t.Errorf("%+v: got %d %q", test, w.Code, body)
		}
		if w.Code == http.StatusOK && w.Header().Get("Access-Control-Allow-Origin") != test.origin || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%+v: headers %v", test, w.Header())
		}
	}
}
