package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	var wanted any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("reply (-want +got):\n%s", diff)
	}
}

func (s server) place(path string, circuit domain.Circuit) domain.Circuit {
	circuit.ID, circuit.WorkerID = uuid.New(), uuid.MustParse(strings.TrimPrefix(path, "/api/worker/"))
	s.placed.circuits = append(s.placed.circuits, circuit)
	return circuit
}

func TestRepliesHaveBackendAIsShapes(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		path := s.register(nil)
		c := s.place(path, domain.Circuit{Port: new(7001), Protocol: domain.HTTP2, Traffic: domain.Inference, FrontendMode: domain.PortMode, CreatedAt: time.Now(), UpdatedAt: time.Now()})
		const now = `"2000-01-01T00:00:00.000000Z"`
		worker := fmt.Sprintf(`{
			"id": %q, "authority": "edge-1", "frontend_mode": "port", "protocol": "h2", "hostname": "edge-1.test", "api_port": 10201,
			"tls_listen": false, "tls_advertised": true, "port_range": [7000, 7001], "wildcard_domain": null, "wildcard_traffic_port": null,
			"filtered_apps_only": false, "traefik_last_used_marker_path": null, "accepted_traffics": ["interactive", "inference"],
			"created_at": %s, "updated_at": %[2]s, "available_slots": 2, "occupied_slots": 0, "nodes": 1,
			"status": "ALIVE", "discovery_sources": ["DIRECT"], "cordoned": false,
			"slots": [
				{"frontend_mode": "port", "in_use": false, "port": 7000, "subdomain": null, "circuit_id": null},
				{"frontend_mode": "port", "in_use": true, "port": 7001, "subdomain": null, "circuit_id": %q}
			]}`, c.WorkerID, now, c.ID)
		wantJSON(t, s.get(path), worker)
		wantJSON(t, s.expect(200, "PATCH", path, ""), worker)
		wantJSON(t, s.get("/api/worker"), `{"workers": [`+worker+`]}`)
		wantJSON(t, s.get(path+"/circuits"), fmt.Sprintf(`{"circuits": [{
			"id": %q, "worker": %q, "app": "", "protocol": "h2", "app_mode": "inference", "frontend_mode": "port", "envs": {},
			"arguments": null, "open_to_public": false, "allowed_client_ips": null, "port": 7001, "subdomain": null, "user_id": null,
			"endpoint_id": null, "runtime_variant": null, "route_info": [], "session_ids": [], "created_at": %s, "updated_at": %[3]s}]}`,
			c.ID, c.WorkerID, now))

		var older any
		if err := json.Unmarshal(s.send("GET", "/v1/api/worker", "").Body.Bytes(), &older); err != nil {
			t.Fatal(err)
		}
		wantJSON(t, older, `[{"authority": "edge-1", "endpoint": "https://edge-1.test:10201", "total_slots": 2, "ports_in_use": 1,
			"min_range": 7000, "max_range": 7001, "wildcard_domain": null, "created": `+now+`, "updated": `+now+`,
			"status": "ALIVE", "discovery_sources": ["DIRECT"]}]`)
		wantJSON(t, s.expect(200, "DELETE", path, ""), `{"success": true}`)
		s.wantStanding(path, "LOST", 0)
	})
}

func TestRegisteringAgainReplacesTheSpec(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		path := s.register(nil)
		if again := s.register(object{"frontend_mode": "wildcard", "wildcard_domain": ".apps.test", "accepted_traffics": []string{"inference"}}); again != path {
			t.Errorf("second registration is at %s, want %s", again, path)
		}
		s.wantStanding(path, "ALIVE", 1)
		worker := s.get(path)
		wantJSON(t, []any{worker["port_range"], worker["accepted_traffics"], worker["available_slots"], worker["slots"]}, `[null, ["inference"], -1, []]`)

		c := s.place(path, domain.Circuit{Subdomain: new("llm")})
		wantJSON(t, s.get(path)["slots"], fmt.Sprintf(`[{"frontend_mode": "wildcard", "in_use": true, "port": null, "subdomain": "llm", "circuit_id": %q}]`, c.ID))
		wantJSON(t, s.expect(200, "PATCH", path, "", "Prefer", "return=minimal")["slots"], "null")
	})
}

func TestSilenceLosesAWorkerAndAHeartbeatRevivesIt(t *testing.T) {
	withServer(t, func(_ *testing.T, s server) {
		path := s.register(nil)
		time.Sleep(application.DefaultDirectTimeout + 5*time.Second)
		s.wantStanding(path, "LOST", 0)
		s.expect(200, "PATCH", path, "")
		s.wantStanding(path, "ALIVE", 1)
	})
}

func TestOneNodeOfAPairLeavingKeepsTheWorkerAlive(t *testing.T) {
	for _, header := range []string{"X-Rollcall-Instance", "X-Forwarded-For"} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, application.CoordinatorConfig{}, Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}})
			path := s.register(nil, header, "10.0.0.1")
			s.register(nil, header, "10.0.0.2")
			s.register(nil, header, "10.0.0.2")
			s.wantStanding(path, "ALIVE", 2)
			s.expect(200, "DELETE", path, "", header, "10.0.0.1")
			s.wantStanding(path, "ALIVE", 1)
		})
	}
}

func TestClientAddressBelievesOnlyTrustedProxies(t *testing.T) {
	trusted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:5000", "198.51.100.7", "192.0.2.1"},
		{"10.0.0.1:5000", "", "10.0.0.1"},
		{"10.0.0.1:5000", "203.0.113.9, 198.51.100.7:4711, 10.0.0.2", "198.51.100.7"},
		{"10.0.0.1:5000", "198.51.100.7, unknown", "10.0.0.1"},
		{"[::ffff:10.0.0.1]:5000", "[2001:db8::1]", "2001:db8::1"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}
		if got := clientAddress(r, trusted); got != c.want {
			t.Errorf("client of %s for %q = %s, want %s", c.peer, c.forwarded, got, c.want)
		}
	}
}

func TestBadInputNamesItsFieldAndWritesNothing(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		for _, c := range []struct{ field, body string }{
			{"port_range", registration(object{"port_range": nil})},
			{"port_range", registration(object{"port_range": []int{7001, 7000}})},
			{"port_range", registration(object{"port_range": []int{7000, 7001, 7002}})},
			{"wildcard_domain", registration(object{"frontend_mode": "wildcard"})},
			{"protocol", registration(object{"protocol": "ftp"})},
			{"authority", registration(object{"authority": strings.Repeat("é", 256)})},
			{"hostname", registration(object{"hostname": "a\x00b"})},
			{"api_port", registration(object{"api_port": 80.5})},
			{"api_port", registration(object{"API-Port": 80})},
			{"tls_listen", registration(object{"tls_listen": "perhaps"})},
			{"accepted_traffics[1]", registration(object{"accepted_traffics": []string{"inference", "batch"}})},
			{"app_filters[0].key", registration(object{"app_filters": []object{{"key": strings.Repeat("k", 97), "value": "v"}}})},
			{"authority", ""},
			{"body", "{"},
			{"body", "[]"},
			{"body", registration(nil) + "{}"},
			{"body", `{"authority": "caf` + "\xe9" + `"}`},
		} {
			problem := s.expect(400, "PUT", "/api/worker", c.body)
			wantJSON(t, problem["data"].(object)["errors"].([]any)[0].(object)["loc"], asJSON([]string{c.field}))
		}
		s.expect(413, "PUT", "/api/worker", registration(object{"padding": strings.Repeat("x", 1<<20)}))
		s.expect(400, "PUT", "/api/worker", registration(nil), "X-Rollcall-Instance", strings.Repeat("x", 129))
		s.expect(400, "GET", "/api/worker/not-a-uuid", "")
		s.expect(400, "GET", "/api/worker?authority=%00", "")
		for _, method := range []string{"GET", "PATCH", "DELETE"} {
			s.expect(404, method, "/api/worker/"+uuid.NewString(), "")
		}
		s.expect(404, "GET", "/api/worker/"+uuid.NewString()+"/circuits", "")
		wantJSON(t, s.expect(405, "POST", "/api/worker", "")["data"], `{"allowed_methods": ["GET", "PUT"]}`)
		wantJSON(t, s.get("/api/worker"), `{"workers": []}`)
	})
}

func TestUnambiguousSpellingsMeanTheSame(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		want := s.get(s.register(nil))
		got := s.expect(200, "PUT", "/api/worker", "\uFEFF"+`{"Authority": " edge-1 ", "frontendMode": "PORT", "protocol": "HTTP2",
			"hostname": "edge-1.test", "api-port": "10201", "tls_advertised": "True", "port_range": ["7000", 7001.0],
			"accepted_traffics": "Interactive, inference", "unknown": {}}`)
		wantJSON(t, got, asJSON(want))
	})
}

func TestEachRouteNeedsItsRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		teapot := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
		s := serve(t, application.CoordinatorConfig{}, Config{Upstream: teapot})
		path := s.register(nil)
		for _, c := range []struct {
			method, path     string
			viewer, operator int
		}{
			{"GET", "/api/worker", 200, 200},
			{"GET", "/v1/api/worker", 200, 200},
			{"GET", path, 200, 200},
			{"GET", "/api/discovery/status", 200, 200},
			{"GET", path + "/circuits", 403, 200},
			{"PUT", "/api/worker", 403, 200},
			{"PATCH", path, 403, 200},
			{"DELETE", path, 403, 200},
			{"POST", "/api/discovery/refresh", 403, 200},
			{"GET", "/api/circuit/1", 403, http.StatusTeapot},
			{"GET", "/api/worker/token/1", 403, http.StatusTeapot},
		} {
			for token, want := range map[string]int{"": 401, "wrong": 401, readToken: c.viewer, "BackendAI " + secret: c.operator} {
				if got := s.send(c.method, c.path, registration(nil), "X-BackendAI-Token", token).Code; got != want {
					t.Errorf("%s %s with token %q = %d, want %d", c.method, c.path, token, got, want)
				}
			}
		}
	})
}

func TestPhasesFlagAndThenRefuseRegistration(t *testing.T) {
	for phase, want := range map[domain.DirectPhase]string{
		domain.DirectEnabled:    "200 ",
		domain.DirectDeprecated: "200 @946684800",
		domain.DirectDisabled:   "403 ",
	} {
		synctest.Test(t, func(t *testing.T) {
			settings := application.CoordinatorConfig{DirectPhase: phase, Registries: []ports.Registry{memory.NewRegistry(domain.SourceRedis)}}
			reply := serve(t, settings, Config{}).send("PUT", "/api/worker", registration(nil))
			if got := fmt.Sprint(reply.Code, " ", reply.Header().Get("Deprecation")); got != want {
				t.Errorf("status and Deprecation when %s = %q, want %q", phase, got, want)
			}
		})
	}
}

func TestListingCoversEveryPageOrBreaksOff(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		var path string
		for i := range listingPage + 1 {
			path = s.register(object{"authority": fmt.Sprintf("edge-%04d", i)})
		}
		workers := s.get("/api/worker")["workers"].([]any)
		if len(workers) != listingPage+1 || !cmp.Equal(workers[listingPage], s.get(path)) {
			t.Errorf("listing has %d workers, want %d that end with the last one registered", len(workers), listingPage+1)
		}
		if got := len(s.get("/api/worker?authority=edge-0007")["workers"].([]any)); got != 1 {
			t.Errorf("listing of one authority has %d workers", got)
		}

		s.placed.failAfter = 0
		s.expect(503, "GET", "/api/worker", "")
		s.expect(503, "GET", path+"/circuits", "")

		s.placed.failAfter = 1
		defer func() {
			if got := recover(); got != any(http.ErrAbortHandler) {
				t.Errorf("a listing that failed midway ended with %v, want an aborted connection", got)
			}
		}()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/worker", nil)
		request.Header.Set("Authorization", "Bearer "+secret)
		s.handler.ServeHTTP(httptest.NewRecorder(), request)
	})
}

// serveWithFaultyRecords has a registry with one rejected and one bare record.
func serveWithFaultyRecords(t *testing.T) (server, *memory.Registry) {
	registry := memory.NewRegistry(domain.SourceRedis)
	for id, fault := range map[string]error{
		"bad":  &domain.FieldError{Field: "port_range", Problem: "is missing"},
		"bare": &domain.BareRecordError{Authority: "stock"},
	} {
		registry.Put(memory.Entry{Record: domain.Record{InstanceID: id}, Err: fault, HeartbeatAt: time.Now(), TTL: time.Hour})
	}
	return serve(t, application.CoordinatorConfig{Registries: []ports.Registry{registry}}, Config{}), registry
}

func TestStatusCountsOnlyUnplannedLossesAsUnexpected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, application.CoordinatorConfig{}, Config{})
		counts := func() any {
			time.Sleep(time.Hour) // past the timeout of a direct instance
			status := s.get("/api/discovery/status")
			return []any{status["lost_workers"], status["unexpectedly_lost_workers"]}
		}
		s.expect(200, "DELETE", s.register(nil), "")
		wantJSON(t, counts(), "[1, 0]")
		s.register(nil)
		wantJSON(t, counts(), "[1, 1]")
	})
}

func TestDiscoveryTwinsReportTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, registry := serveWithFaultyRecords(t)
		s.register(nil)
		s.expect(200, "POST", "/api/discovery/refresh?force=true", "")
		time.Sleep(5 * time.Second)
		status := s.get("/api/discovery/status")
		wantJSON(t, []any{status["alive_workers"], status["direct_only_workers"], status["rejected_count"], status["bare_count"]}, "[1, 1, 1, 1]")

		s.expect(400, "POST", "/api/discovery/refresh", `{"force": "maybe"}`)
		registry.Fail(errors.New("connection refused"))
		if message := s.expect(503, "POST", "/api/discovery/refresh", "")["msg"].(string); !strings.Contains(message, "connection refused") {
			t.Errorf("a failed refresh says %q, want the cause", message)
		}
	})
}
