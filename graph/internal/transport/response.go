package transport

import (
	"net/http"
	"strconv"
	"time"

	"github.com/munnerz/goautoneg"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
)

// The media types of the GraphQL over HTTP specification.
const (
	plainJSON    = "application/json"
	responseJSON = "application/graphql-response+json"
)

func mediaTypeFor(r *http.Request) string {
	if goautoneg.Negotiate(r.Header.Get("Accept"), []string{plainJSON, responseJSON}) == responseJSON {
		return responseJSON
	}
	return plainJSON
}

// reject answers a well-formed request that was not executed. The specification
// asks for 200 in plain JSON, whose clients cannot tell our errors from a proxy's.
func reject(w http.ResponseWriter, r *http.Request, errs gqlerror.List) {
	status := http.StatusOK
	if mediaTypeFor(r) == responseJSON {
		status = engine.Status(errs)
	}
	respond(w, r, status, engine.Failure(errs))
}

func respond(w http.ResponseWriter, r *http.Request, status int, body []byte) {
	w.Header().Set("Content-Type", mediaTypeFor(r))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // only a client that has gone can fail this
}

// cutOff returns a function that fails the write under way.
func cutOff(w http.ResponseWriter) func() {
	return func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now()) } // a host's wrapper may not support it
}
