// Package httpserver puts a coordinator's handlers on their routes, and serves them.
//
// [NewHandler] gives the whole API as one handler, which any Go server can mount
// under a path. [Listen] gives it a listener of its own, with TLS, timeouts for
// slow and silent clients, and a bounded shutdown.
package httpserver

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/domain"
)

// readyTimeout is shorter than the patience of most probes.
const readyTimeout = 3 * time.Second

// Routes are the parts of the API. A nil handler leaves its routes out.
type Routes struct {
	// Guard is required. It checks the host of every request, and the origin of all but those for /embed/.
	Guard *access.Guard
	// GraphQL serves /graphql. It checks tokens itself, since a WebSocket's may come late.
	GraphQL http.Handler
	// REST serves /api/ and /v1/api/. It checks tokens itself, and refuses as Backend.AI does.
	REST http.Handler
	// Metrics serves /metrics, to viewers.
	Metrics http.Handler
	// ServiceDiscovery serves /metrics/service_discovery, to viewers.
	ServiceDiscovery http.Handler
	// UI serves every other path, without a token: it must hold only static files.
	UI http.Handler
	// Ready decides /health/readyz, which is left out if it is nil.
	Ready func(context.Context) error
}

// NewHandler assembles the routes. Use [http.StripPrefix] to mount it under a path.
func NewHandler(routes Routes) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, handler http.Handler) {
		if handler != nil {
			mux.Handle(pattern, handler)
		}
	}
	forViewers := func(pattern string, handler http.Handler) {
		if handler != nil {
			mux.Handle(pattern, routes.Guard.Require(domain.Viewer, handler))
		}
	}
	handle("/graphql", routes.GraphQL)
	handle("/api/", routes.REST)
	handle("/v1/api/", routes.REST)
	handle("/", routes.UI)
	forViewers("/metrics", routes.Metrics)
	forViewers("/metrics/service_discovery", routes.ServiceDiscovery)
	handle("/health/livez", probe(func(context.Context) error { return nil }))
	if routes.Ready != nil {
		handle("/health/readyz", probe(routes.Ready))
	}
	return withSecurityHeaders(withPublicScripts(routes.Guard.Admit(withRelativeRedirects(mux))))
}

// withPublicScripts lets every origin load the components, so that they can
// tell a page that its origin is not allowed.
func withPublicScripts(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Dir(r.URL.Path) == "/embed" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			r = r.Clone(r.Context())
			r.Header.Del("Origin")
		}
		next.ServeHTTP(w, r)
	})
}

// withRelativeRedirects makes the redirects that mux would, whose own are
// absolute and so lose a prefix that was stripped on the way.
func withRelativeRedirects(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := r.URL.EscapedPath()
		target := path.Clean(asked)
		if _, pattern := mux.Handler(r); pattern == target+"/" || strings.HasSuffix(asked, "/") && target != "/" {
			target += "/"
		}
		if target == asked || !strings.HasPrefix(asked, "/") {
			mux.ServeHTTP(w, r)
			return
		}
		location := "." + strings.Repeat("/..", strings.Count(asked, "/")-1) + target
		if r.URL.RawQuery != "" {
			location += "?" + r.URL.RawQuery
		}
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
}

// probe keeps the cause of a failure to itself, since it needs no token.
func probe(check func(context.Context) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		w.Header().Set("Cache-Control", "no-store")
		if check(ctx) != nil {
			http.Error(w, "not ready: the database does not answer, or takes no writes", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}
