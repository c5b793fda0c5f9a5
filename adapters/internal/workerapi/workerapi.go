// Package workerapi is the wire format of Backend.AI's worker API, shared by its
// server (rest), its client (direct) and its stand-in (bridge).
package workerapi

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	TokenHeader = "X-BackendAI-Token"
	// InstanceHeader names the process that sends a request. Backend.AI ignores it.
	InstanceHeader = "X-Rollcall-Instance"
	// ReasonHeader makes a DELETE the withdrawal of a worker that has failed.
	ReasonHeader = "X-Rollcall-Reason"
	// PreferMinimal in a Prefer header leaves the slots, up to 65,535, out of a reply.
	PreferMinimal = "return=minimal"

	// MaxBodyBytes bounds a request's body.
	MaxBodyBytes = 1 << 20

	ContentType = "application/json; charset=utf-8"
)

// ParseCoordinatorURL checks the address of a coordinator, given as field. Its
// errors leave the text out, since that may hold a password.
func ParseCoordinatorURL(field, text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, &domain.FieldError{Field: field, Problem: "is not an HTTP URL", Fix: "write it as http://host:10200"}
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, &domain.FieldError{Field: field, Problem: "holds credentials or a query", Fix: "write it as http://host:10200"}
	}
	return u, nil
}

// Reply sends body as JSON.
func Reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", ContentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = Encode(w, body) // fails only once the client has gone
}

// Encode writes body as a line of JSON. A [json.RawMessage] is not scanned again,
// which would take longer than it took to make.
func Encode(w io.Writer, body any) error {
	if raw, ok := body.(json.RawMessage); ok {
		_, err := w.Write(append(raw, '\n'))
		return err
	}
	return json.NewEncoder(w).Encode(body)
}

// Success is the reply to a DELETE.
type Success struct {
	Success bool `json:"success"`
	// Reason shows that the request's [ReasonHeader] was understood.
	Reason domain.Reason `json:"reason,omitempty"`
}

// OrNull maps the zero value, by which the domain means SQL NULL, to JSON null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
