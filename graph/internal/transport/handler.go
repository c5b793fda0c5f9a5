// Package transport carries operations over POST, server-sent events and WebSocket.
//
// Each of gqlgen's transports would break what docs/graphql.md or a test promises:
//
//   - POST answers a body that is too large or cut short with 200, not 413 or 400,
//     accepts text after the request, and quotes a malformed body in its error.
//   - SSE reads a body in the same way. It sends "complete" whenever a stream
//     ends, so clients do not reconnect after a shutdown or UNAVAILABLE. It sends
//     the headers before it subscribes, so an event just after them can be missed.
//   - Websocket closes with 1000 at a shutdown or a token's expiry, not 1001 or
//     4403, and with 1002 in place of 4401, 4408 and 4429. It accepts a duplicate
//     id (4409) and the old graphql-ws subprotocol (4406), and cannot send 1013.
//
// Both streams also write without a deadline, so a client that stops reading is
// never released. They encode and write each event anew for each subscriber,
// where ours share the engine's bytes and send a burst in one write.
package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
)

// maxRequestBytes bounds a body, and a WebSocket message.
const maxRequestBytes = 1 << 20

// copiedBytes is the largest response that a stream copies, to save a write.
const copiedBytes = 64 << 10

var errTokenExpired = fmt.Errorf("%w: this one has expired", domain.ErrUnauthenticated)

type Handler struct {
	Engine       *engine.Engine
	Authenticate func(*http.Request) (domain.Grant, error)
	// MaxOperations bounds those running at once on one WebSocket.
	MaxOperations int
	// ClientTimeout is how long a client may leave a write or its pings unanswered.
	ClientTimeout time.Duration

	arrivals arrivals
}

// pingInterval lets a client miss two pings.
func (h *Handler) pingInterval() time.Duration { return h.ClientTimeout / 3 }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	grant, err := h.Authenticate(r)
	switch {
	case errors.Is(err, domain.ErrForbidden):
		h.refuse(w, r, http.StatusForbidden, err)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		h.serveWebSocket(w, r) // its token may come in connection_init
	case err != nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.refuse(w, r, http.StatusUnauthorized, err)
	case r.Method == http.MethodGet && strings.Contains(r.URL.Query().Get("extensions"), "persistedQuery"):
		reject(w, r, engine.PersistedQueryNotSupported())
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		h.refuse(w, r, http.StatusMethodNotAllowed, &domain.FieldError{Field: "method", Problem: "must be POST", Fix: "try queries in a browser at /playground"})
	default:
		h.servePost(w, r, grant)
	}
}

func (h *Handler) servePost(w http.ResponseWriter, r *http.Request, grant domain.Grant) {
	request, status, err := h.readRequest(w, r)
	if err != nil {
		h.refuse(w, r, status, err)
		return
	}
	operation, errs := h.Engine.Prepare(r.Context(), grant, request)
	subscription := errs == nil && operation.IsSubscription()
	accept := r.Header.Get("Accept")
	switch {
	case strings.Contains(accept, "text/event-stream") && (subscription || !strings.Contains(accept, "json")):
		h.serveEvents(w, r, grant, operation, errs)
	case errs != nil:
		reject(w, r, errs)
	case subscription:
		reject(w, r, h.Engine.Errors(r.Context(), &domain.FieldError{Field: "query", Problem: "is a subscription", Fix: "send `Accept: text/event-stream`, or use a WebSocket"}))
	default:
		operation.Execute(r.Context(), func(response []byte) { respond(w, r, http.StatusOK, response) }, cutOff(w))
	}
}

// readRequest returns the status with which to refuse a request that it cannot read.
func (h *Handler) readRequest(w http.ResponseWriter, r *http.Request) (engine.Request, int, error) {
	// A form on another site cannot send this type.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return engine.Request{}, http.StatusUnsupportedMediaType, &domain.FieldError{Field: "Content-Type", Problem: "must be application/json"}
	}
	body, err := h.arrivals.readAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return engine.Request{}, http.StatusRequestEntityTooLarge, &domain.FieldError{Field: "body", Problem: "is larger than 1 MiB", Fix: "split the request"}
	}
	if errors.Is(err, errCrowded) {
		return engine.Request{}, http.StatusServiceUnavailable, err
	}
	if err != nil {
		return engine.Request{}, http.StatusBadRequest, &domain.FieldError{Field: "body", Problem: "did not arrive whole"}
	}
	request, err := decodeRequest(body)
	return request, http.StatusBadRequest, err
}

func decodeRequest(body []byte) (engine.Request, error) {
	request := engine.Request{Bytes: len(body)}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&request) != nil || decoder.More() {
		return request, &domain.FieldError{Field: "body", Problem: "is not one GraphQL request in JSON", Fix: `send {"query": "…", "variables": {…}}`}
	}
	return request, nil
}

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	respond(w, r, status, engine.Failure(h.Engine.Errors(r.Context(), err)))
}

// untilExpiry ends ctx, with errTokenExpired, when the grant expires.
func untilExpiry(ctx context.Context, grant domain.Grant) (context.Context, context.CancelFunc) {
	if grant.ExpiresAt.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, grant.ExpiresAt, errTokenExpired)
}

func expired(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTokenExpired) }

// follow runs a subscription, and returns the errors with which to end it. Without
// any, the transport must drop the connection, so that the client reconnects.
func (h *Handler) follow(ctx context.Context, subscription *engine.Subscription, send func([][]byte) error) gqlerror.List {
	errs := subscription.Run(ctx, send)
	switch {
	case expired(ctx):
		return h.Engine.Errors(ctx, errTokenExpired)
	case engine.Retryable(errs):
		return nil
	}
	return errs
}
