// Package graph serves a coordinator's GraphQL API, whose schema is in the
// schema directory, over POST, WebSocket (graphql-transport-ws) and server-sent
// events (graphql-sse).
//
// A subscription delivers every event in order, or ends with an error that says
// why it cannot. When its request's context ends, or the coordinator cannot go
// on for now, the connection is dropped instead, so that clients come back. A
// slow client delays no other, and a dead one is released.
package graph

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
	"github.com/appproxy-discovery/rollcall/graph/internal/transport"
)

const (
	defaultMaxSubscriptions              = 20_000
	defaultMaxSubscriptionsPerConnection = 100
	// defaultClientTimeout gives a ping every 10 s, well inside the idle timeouts of proxies.
	defaultClientTimeout = 30 * time.Second
)

// Config sets up a handler. A limit that is zero takes its default.
type Config struct {
	// Authenticate says what a request may do, as access.Guard.AuthenticateRequest
	// does. It must check the origin too, and refuse a bad one with
	// [domain.ErrForbidden]. A token in connection_init is passed as a header of
	// the handshake. If Authenticate is nil every request is refused.
	Authenticate func(*http.Request) (domain.Grant, error)
	// MaxSubscriptions bounds them over all clients: 20,000 by default.
	MaxSubscriptions int
	// MaxSubscriptionsPerConnection bounds the operations running on one WebSocket: 100 by default.
	MaxSubscriptionsPerConnection int
	// ClientTimeout is how long a subscriber may stop reading, or leave pings
	// unanswered: 30 s by default. A third of it is the time between pings, and
	// the time allowed for connection_init.
	ClientTimeout time.Duration
	// Log gets the errors that clients are not shown. It defaults to [slog.Default].
	Log *slog.Logger
}

// NewHandler returns the GraphQL endpoint, which may be mounted at any path.
func NewHandler(coordinator *application.Coordinator, config Config) http.Handler {
	return &transport.Handler{
		Engine:        engine.New(coordinator, positiveOr(config.MaxSubscriptions, defaultMaxSubscriptions), cmp.Or(config.Log, slog.Default())),
		Authenticate:  config.authenticate,
		MaxOperations: positiveOr(config.MaxSubscriptionsPerConnection, defaultMaxSubscriptionsPerConnection),
		ClientTimeout: positiveOr(config.ClientTimeout, defaultClientTimeout),
	}
}

func (c Config) authenticate(r *http.Request) (domain.Grant, error) {
	if c.Authenticate == nil {
		return domain.Grant{}, fmt.Errorf("%w: graph.Config.Authenticate is not set", domain.ErrForbidden)
	}
	grant, err := c.Authenticate(r)
	if err == nil && grant.Role < domain.Viewer {
		err = domain.ErrUnauthenticated
	}
	return grant, err
}

func positiveOr[N int | time.Duration](value, fallback N) N {
	if value > 0 {
		return value
	}
	return fallback
}
