package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// The rights of a token. Each includes those before it.
const (
	nobody = iota
	viewer
	operator
	master
)

const appFields = "apps { count nodes { id app kind port subdomain userId sessionIds endpointId createdAt } }"

// operationRights has every field of Query, Mutation and Subscription.
var operationRights = map[string]struct {
	needs     int
	arguments string
}{
	"Query.node":            {viewer, `(id: "` + pgtest.PortWorkerID + `") { ... on Worker { ` + appFields + ` } }`},
	"Query.worker":          {viewer, `(authority: "stock-wildcard") { ` + appFields + ` }`},
	"Query.workers":         {viewer, `{ nodes { ` + appFields + ` warnings { message subjects } } }`},
	"Query.workerHistory":   {viewer, `{ nodes { note actor } }`},
	"Query.fleetCapacity":   {viewer, `{ freeSlots }`},
	"Query.unservedWithout": {viewer, `(filter: {}) { freeSlots }`},
	"Query.discoveryStatus": {viewer, `{ health }`},
	"Query.rejectedRecords": {viewer, `{ key reason fix }`},
	"Query.viewer":          {viewer, `{ role actor }`},
	"Query._service":        {viewer, `{ sdl }`},

	"Mutation.refreshDiscovery": {operator, `(force: true) { lost }`},
	"Mutation.cordonWorker":     {operator, `(authority: "stock-port", reason: "") { worker { ` + appFields + ` } }`},
	"Mutation.uncordonWorker":   {operator, `(authority: "stock-port") { worker { id } }`},
	"Mutation.cordonWorkers":    {operator, `(filter: {cordoned: false}, reason: "") { changed }`},
	"Mutation.uncordonWorkers":  {operator, `(filter: {cordoned: true}) { changed }`},
	"Mutation.archiveWorkers":   {operator, `(lostForSeconds: 0) { changed }`},
	"Mutation.retireWorker":     {operator, `(authority: "stock-lost") { worker { id } }`},
	"Mutation.skipWebhookEvent": {operator, `(webhook: "none", eventCursor: "") { __typename }`},

	"Subscription.workerChanged":          {viewer, `{ worker { ` + appFields + ` } }`},
	"Subscription.workerStatusChanged":    {viewer, `{ cursor }`},
	"Subscription.workerSpecChanged":      {viewer, `{ cursor }`},
	"Subscription.discoveryStatusChanged": {viewer, `{ health }`},
}

// routeRights has every route of the OpenAPI file, and the others.
var routeRights = map[string]int{
	"GET /": nobody, "GET /playground": nobody, "GET /health/livez": nobody, "GET /health/readyz": nobody, "GET /api/openapi.json": nobody,
	"GET /metrics": viewer, "GET /metrics/service_discovery": viewer, "GET /api/discovery/status": viewer,
	"GET /api/worker": viewer, "GET /api/worker/{id}": viewer, "GET /v1/api/worker": viewer,
	"POST /api/discovery/refresh": operator,
	"PUT /api/worker":             master, "PATCH /api/worker/{id}": master, "DELETE /api/worker/{id}": master, "GET /api/worker/{id}/circuits": master,
	"DELETE /api/circuit/{id}": master, "GET /v1/api/anything": master,
}

// circuitSecrets are in the fixture's envs, arguments and routes.
var circuitSecrets = []string{"hunter2", "192.0.2.1"}

type rightsRig struct {
	*harness.Coordinator
	t      *testing.T
	tokens map[string]int
}

func startRightsRig(t *testing.T) rightsRig {
	database := pgtest.Start(t).LoadBackendAI(t, pgtest.FromModels)
	database.Exec(t, `UPDATE circuits SET envs = '{"PASSWORD": "hunter2"}', arguments = '--password hunter2'`)
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	rig := rightsRig{t: t, tokens: map[string]int{"": nobody, "wrong": nobody, "# comment": nobody}}
	for key, rights := range map[string]int{"to-read": viewer, "to-operate": operator, "to-operate-too": operator, harness.Secret: master} {
		signed, err := access.MintToken(key, "al", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		rig.tokens[key], rig.tokens[signed] = rights, rights
	}
	rig.Coordinator = harness.StartCoordinator(t, "--database", database.URL(), "--attach", "--backendai-redis", redistest.Start(t).URL(), "--log-level", "debug",
		"--upstream", upstream.URL, "--read-token", "to-read", "--operator-token-file", writeFile(t, "\ufeff# comment\r\nto-operate \r\n\r\nto-operate-too"))
	rig.AwaitWorker(pgtest.WildcardWorker, "ALIVE")
	t.Cleanup(func() { rig.wantNoSecret("the log", rig.Output()) })
	return rig
}

func (r rightsRig) wantNoSecret(where, text string) {
	r.t.Helper()
	if slices.ContainsFunc(circuitSecrets, func(secret string) bool { return strings.Contains(text, secret) }) {
		r.t.Errorf("%s has a secret of a circuit: %s", where, text)
	}
}

func (r rightsRig) client(token string) *client.Client {
	api, err := client.New(client.Config{URL: r.URL, Token: token})
	if err != nil {
		r.t.Fatal(err)
	}
	return api
}

func TestWhatEachTokenMayDoOverGraphQL(t *testing.T) {
	t.Parallel()
	rig := startRightsRig(t)
	for _, root := range []string{"Query", "Mutation", "Subscription"} {
		var schema struct {
			Type struct{ Fields []struct{ Name string } }
		}
		if err := rig.Client.Do(t.Context(), fmt.Sprintf(`{ type: __type(name: %q) { fields { name } } }`, root), nil, &schema); err != nil {
			t.Fatal(err)
		}
		for _, field := range schema.Type.Fields {
			want, listed := operationRights[root+"."+field.Name]
			if !listed {
				t.Fatalf("add %s.%s to operationRights", root, field.Name)
			}
			operation := fmt.Sprintf("%s { %s%s }", strings.ToLower(root), field.Name, want.arguments)
			for token, rights := range rig.tokens {
				var data json.RawMessage
				var err error
				if api := rig.client(token); root != "Subscription" {
					err = api.Do(t.Context(), operation, nil, &data)
				} else {
					for data, err = range api.Subscribe(t.Context(), operation, nil) {
						break
					}
				}
				refused := client.Code(err) == client.Unauthenticated || client.Code(err) == client.Forbidden
				if refused != (rights < want.needs) || !refused && err != nil && field.Name != "skipWebhookEvent" {
					t.Errorf("%s with rights %d: %v", field.Name, rights, err)
				}
				if lists := strings.Contains(string(data), `"userId":"3`); data != nil && root != "Subscription" && lists != (rights >= operator && strings.Contains(operation, appFields)) {
					t.Errorf("%s with rights %d: %s", field.Name, rights, data)
				}
				rig.wantNoSecret(field.Name, string(data))
			}
		}
	}
}

func TestSubscribersOfOneEventEachGetTheirOwnRights(t *testing.T) {
	t.Parallel()
	rig := startRightsRig(t)
	cursor, err := rig.Client.EventCursor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	succeed(t, rig.Flags("cordon", pgtest.PortWorker)...)
	for _, token := range []string{"to-operate", "to-read", "to-operate"} {
		query := `subscription($after: String) { workerChanged(after: $after, kind: CORDON) { event { note } worker { ` + appFields + ` } } }`
		for data, err := range rig.client(token).Subscribe(t.Context(), query, client.Variables{"after": cursor}) {
			if data == nil && err == nil {
				continue
			}
			if !strings.Contains(string(data), `"count":1`) || strings.Contains(string(data), "notebook") != (token == "to-operate") {
				t.Errorf("%s: %s, %v", token, data, err)
			}
			rig.wantNoSecret("an event", string(data))
			break
		}
	}
}

func TestWhatEachTokenMayDoOnEachRoute(t *testing.T) {
	t.Parallel()
	rig := startRightsRig(t)
	for path, methods := range decodeJSON[struct{ Paths map[string]map[string]any }](t, rig.Call(http.MethodGet, "/api/openapi.json", nil)).Paths {
		for method := range methods {
			if _, listed := routeRights[strings.ToUpper(method)+" "+path]; !listed && method != "parameters" {
				t.Errorf("add %s %s to routeRights", method, path)
			}
		}
	}
	for route, needs := range routeRights {
		method, path, _ := strings.Cut(strings.Replace(route, "{id}", pgtest.PortWorkerID, 1), " ")
		for token, rights := range rig.tokens {
			reply, err := harness.Send(t.Context(), method, rig.URL+path, "{}", "Authorization", token)
			if refused := reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden; err != nil || refused != (rights < needs) {
				t.Errorf("%s with rights %d: %d, %v", route, rights, reply.Status, err)
			}
			if strings.HasSuffix(path, "/circuits") && rights == master { // a worker needs them to serve its apps
				wantText(t, reply.Body, circuitSecrets...)
			} else {
				rig.wantNoSecret(route, reply.Body)
			}
		}
	}
}
