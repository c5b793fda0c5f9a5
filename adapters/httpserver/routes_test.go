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
		{"/graphql", "", "https://admin.example", http.StatusOK, "graphql"},
		{"/metrics", "read", "", http.StatusOK, "metrics"},
		{"/metrics/service_discovery", "read", "", http.StatusOK, "targets"},
		{"/health/livez", "", "", http.StatusOK, "ok"},
		{"/health/readyz", "", "", http.StatusServiceUnavailable, "not ready"},
		{"/metrics", "", "", http.StatusUnauthorized, "UNAUTHENTICATED"},
		{"/metrics/service_discovery", "wrong", "", http.StatusUnauthorized, "UNAUTHENTICATED"},
		{"/api/worker", "secret", "https://other.example", http.StatusForbidden, "allow-origin"},
		{"/playground", "", "https://other.example", http.StatusForbidden, "allow-origin"},
		{"/embed/../graphql", "", "https://other.example", http.StatusForbidden, "allow-origin"},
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

func TestEveryOriginMayLoadTheComponents(t *testing.T) {
	handler := httpserver.NewHandler(httpserver.Routes{Guard: newGuard(t, access.Config{Secret: "secret"}), UI: says("ui")})
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodHead: http.StatusOK, http.MethodPost: http.StatusForbidden} {
		r := httptest.NewRequest(method, "/embed/rollcall.js", nil)
		r.Header.Set("Origin", "https://other.example")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		if readable := w.Header().Get("Access-Control-Allow-Origin") == "*"; w.Code != want || readable != (want == http.StatusOK) {
			t.Errorf("%s: got %d with %v, want %d", method, w.Code, w.Header(), want)
		}
	}
}

func TestRedirectsKeepAStrippedPrefix(t *testing.T) {
	handler := http.StripPrefix("/tools/rollcall", httpserver.NewHandler(httpserver.Routes{
		Guard: newGuard(t, access.Config{Secret: "secret"}), GraphQL: says("graphql"), REST: says("rest"), UI: says("ui"),
	}))
	for asked, want := range map[string]string{
		"/api":          "/api/",
		"/v1/api?a=b":   "/v1/api/?a=b",
		"//graphql":     "/graphql",
		"/api//a%2Fb/":  "/api/a%2Fb/",
		"//":            "/",
		"/api/worker/":  "",
		"/api/a%2F%2Fb": "",
	} {
		r := httptest.NewRequest(http.MethodGet, "/tools/rollcall"+asked, nil)
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		got := w.Header().Get("Location")
		if got != "" {
			target, err := r.URL.Parse(got)
			must(t, err)
			got, want = target.String(), "/tools/rollcall"+want
		}
		if got != want {
			t.Errorf("%s leads to %q, want %q", asked, got, want)
		}
	}
}
