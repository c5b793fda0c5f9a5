// Package rest serves Backend.AI's worker API, the REST twins of discovery's
// status and refresh, and an OpenAPI description of both at /api/openapi.json.
//
// Successes and errors have Backend.AI's shapes. While the database does not
// answer, every route that needs it answers 503.
package rest

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/internal/turns"
	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// Config sets up the API. Only Guard is required.
type Config struct {
	Guard *access.Guard
	// TrustedProxies may name the true client in X-Forwarded-For. A client's address
	// is all that tells the nodes of a stock Backend.AI HA pair apart.
	TrustedProxies []netip.Prefix
	// Upstream gets the requests that carry the secret, for the routes that are not ours.
	Upstream http.Handler
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

type api struct {
	Config
	coordinator *application.Coordinator
	startedAt   time.Time
	readers     *turns.Turns
}

// maxReaders bounds the reads of workers that are served at once. One worker's slots can take 6 MiB.
const maxReaders = 2

// The roles of a route that needs no token, and of one that needs Backend.AI's secret.
const (
	anyone     domain.Role = 0
	secretOnly             = domain.Operator + 1
)

type route struct {
	method, path string
	role         domain.Role
	// serve has written nothing if it returns an error.
	serve func(http.ResponseWriter, *http.Request) error
}

func (a *api) routes() []route {
	return []route{
		{http.MethodGet, "/api/worker", domain.Viewer, a.inTurn(a.list)},
		{http.MethodPut, "/api/worker", secretOnly, a.register},
		{http.MethodGet, "/api/worker/{id}", domain.Viewer, a.inTurn(a.get)},
		{http.MethodPatch, "/api/worker/{id}", secretOnly, a.heartbeat},
		{http.MethodDelete, "/api/worker/{id}", secretOnly, a.deregister},
		// Circuits hold users' environment variables, which only their worker may see.
		{http.MethodGet, "/api/worker/{id}/circuits", secretOnly, a.circuits},
		{http.MethodGet, "/v1/api/worker", domain.Viewer, a.inTurn(a.listV1)},
		{http.MethodGet, "/api/discovery/status", domain.Viewer, a.status},
		{http.MethodPost, "/api/discovery/refresh", domain.Operator, a.refresh},
		{http.MethodGet, "/api/openapi.json", anyone, describe},
	}
}

// NewHandler serves all of /api/ and /v1/api/.
func NewHandler(coordinator *application.Coordinator, config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.Default())
	a := &api{Config: config, coordinator: coordinator, startedAt: time.Now(), readers: turns.New(maxReaders)}
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range a.routes() {
		mux.Handle(route.method+" "+route.path, a.handler(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, onlyMethods(allowed))
	}
	mux.Handle("/", a.handler(route{role: secretOnly, serve: a.passOn}))
	return mux
}

func (a *api) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		if route.role == secretOnly {
			err = a.Guard.AuthorizeSecret(r)
		} else if route.role != anyone {
			err = a.Guard.Authorize(r, route.role)
		}
		if err == nil {
			err = route.serve(w, r)
		}
		if err == nil {
			return
		}
		problem := workerapi.ProblemOf(err)
		if problem.Status == http.StatusInternalServerError && r.Context().Err() == nil {
			a.Log.Error("REST request failed", "route", r.Pattern, "error", err)
		}
		problem.Write(w)
	}
}

func (a *api) inTurn(serve func(http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		return a.readers.Do(r.Context(), func() error { return serve(w, r) })
	}
}

func onlyMethods(allowed []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		problem := workerapi.MethodNotAllowed.With(fmt.Sprintf("Method %s not allowed", r.Method))
		problem.Data = map[string][]string{"allowed_methods": allowed}
		problem.Write(w)
	}
}

func (a *api) passOn(w http.ResponseWriter, r *http.Request) error {
	if a.Upstream != nil {
		a.Upstream.ServeHTTP(w, r)
		return nil
	}
	problem := workerapi.NoSuchRoute.With("not a route of rollcall's; with --upstream, Backend.AI's coordinator serves it")
	problem.Data = r.URL.Path
	problem.Write(w)
	return nil
}
