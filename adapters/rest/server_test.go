package rest

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	secret    = "the-secret"
	readToken = "the-read-token"
)

type object = map[string]any

// server is the API on a real coordinator. It needs synctest's bubble.
type server struct {
	t       *testing.T
	handler http.Handler
	placed  *placements
}

// placements stands for Backend.AI's circuits table.
type placements struct {
	circuits []domain.Circuit
	// failAfter makes reads fail once that many have succeeded, unless it is negative.
	failAfter int
}

func (p *placements) Circuits(_ context.Context, ids []uuid.UUID) ([]domain.Circuit, error) {
	if p.failAfter == 0 {
		return nil, domain.ErrUnavailable
	}
	if p.failAfter > 0 {
		p.failAfter--
	}
	return slices.DeleteFunc(slices.Clone(p.circuits), func(c domain.Circuit) bool { return !slices.Contains(ids, c.WorkerID) }), nil
}

func serve(t *testing.T, settings application.CoordinatorConfig, config Config) server {
	t.Helper()
	placed := &placements{failAfter: -1}
	settings.Store, settings.Circuits = memory.NewStore(), placed
	coordinator, err := application.NewCoordinator(settings)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := coordinator.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	synctest.Wait()
	if config.Guard, err = access.New(access.Config{Secret: secret, ReadToken: readToken}); err != nil {
		t.Fatal(err)
	}
	config.Log = slog.New(slog.DiscardHandler)
	return server{t, NewHandler(coordinator, config), placed}
}

// withServer runs test against a server with default settings.
func withServer(t *testing.T, test func(*testing.T, server)) {
	synctest.Test(t, func(t *testing.T) { test(t, serve(t, application.CoordinatorConfig{}, Config{})) })
}

// send takes headers as names and values in turn. Its client is 192.0.2.1.
func (s server) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(body))
	request.Header.Set("X-BackendAI-Token", secret)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	reply := httptest.NewRecorder()
	s.handler.ServeHTTP(reply, request)
	return reply
}

func (s server) expect(status int, method, path, body string, headers ...string) (reply object) {
	s.t.Helper()
	recorded := s.send(method, path, body, headers...)
	if err := json.Unmarshal(recorded.Body.Bytes(), &reply); err != nil || recorded.Code != status {
		s.t.Fatalf("%s %s = %d %s, want %d with an object", method, path, recorded.Code, recorded.Body, status)
	}
	return reply
}

func (s server) get(path string) object {
	s.t.Helper()
	return s.expect(http.StatusOK, http.MethodGet, path, "")
}

// register returns the worker's path.
func (s server) register(changes object, headers ...string) string {
	s.t.Helper()
	return "/api/worker/" + s.expect(http.StatusOK, http.MethodPut, "/api/worker", registration(changes), headers...)["id"].(string)
}

func (s server) wantStanding(path, status string, nodes float64) {
	s.t.Helper()
	if worker := s.get(path); worker["status"] != status || worker["nodes"] != nodes {
		s.t.Errorf("worker is %v with %v nodes, want %s with %v", worker["status"], worker["nodes"], status, nodes)
	}
}

// registration is what a stock worker sends, but for changes.
func registration(changes object) string {
	body := object{
		"authority": "edge-1", "frontend_mode": "port", "protocol": "h2", "hostname": "edge-1.test", "api_port": 10201,
		"tls_listen": false, "tls_advertised": true, "accepted_traffics": []string{"interactive", "inference"},
		"filtered_apps_only": false, "app_filters": []any{}, "traefik_last_used_marker_path": nil, "port_range": []int{7000, 7001},
	}
	maps.Copy(body, changes)
	return asJSON(body)
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
