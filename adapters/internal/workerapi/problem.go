package workerapi

import (
	"errors"
	"net/http"

	"github.com/appproxy-discovery/rollcall/domain"
)

const problemPrefix = "https://api.backend.ai/probs/"

// Problem is the body of an error, in Backend.AI's shape.
type Problem struct {
	Status  int    `json:"-"`
	Type    string `json:"type" as:"uri"`
	Title   string `json:"title"`
	Code    string `json:"error_code"`
	Message string `json:"msg,omitempty" doc:"What is wrong, and the fix."`
	Data    any    `json:"data,omitempty" doc:"For a 400, errors[0].loc names the field."`
}

// The kinds of problem. Those that Backend.AI has keep its words.
var (
	Invalid          = kind(http.StatusBadRequest, "invalid-api-params", "Missing or invalid API parameters.", "agent_request_invalid-parameters")
	Unauthenticated  = kind(http.StatusUnauthorized, "auth-failed", "Credential/signature mismatch.", "agent_auth_unauthorized")
	Forbidden        = kind(http.StatusForbidden, "generic-forbidden", "Forbidden operation.", "agent_auth_forbidden")
	Disabled         = kind(http.StatusForbidden, "appproxy/direct-registration-disabled", "Direct registration is disabled.", "agent_create_forbidden")
	NoSuchWorker     = kind(http.StatusNotFound, "object-not-found", "E00002: No such worker.", "agent_read_not-found")
	NoSuchRoute      = kind(http.StatusNotFound, "url-not-found", "Unknown URL path.", "agent_request_not-found")
	MethodNotAllowed = kind(http.StatusMethodNotAllowed, "method-not-allowed", "HTTP Method Not Allowed.", "agent_request_bad-request")
	Conflict         = kind(http.StatusConflict, "conflict", "The request conflicts with the current state.", "agent_update_conflict")
	TooLarge         = kind(http.StatusRequestEntityTooLarge, "request-too-large", "The request is too large.", "agent_request_bad-request")
	Internal         = kind(http.StatusInternalServerError, "internal-server-error", "Internal server error.", "agent_generic_internal-error")
	BadGateway       = kind(http.StatusBadGateway, "bad-gateway", "The coordinator behind this one does not answer.", "agent_request_unreachable")
	Unavailable      = kind(http.StatusServiceUnavailable, "service-unavailable", "Service unavailable.", "agent_generic_unavailable")
	Loop             = kind(http.StatusLoopDetected, "loop-detected", "The request was forwarded in a circle.", "agent_request_bad-request")
)

func kind(status int, name, title, code string) Problem {
	return Problem{Status: status, Type: problemPrefix + name, Title: title, Code: code}
}

// With returns the problem with a message.
func (p Problem) With(message string) Problem {
	p.Message = message
	return p
}

// Write sends the problem as the whole reply.
func (p Problem) Write(w http.ResponseWriter) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	Reply(w, p.Status, p)
}

// fieldProblem is shaped like one of Pydantic's validation errors.
type fieldProblem struct {
	Type     string   `json:"type"`
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
}

// ProblemOf describes err. One that is not safe to show is [Internal].
func ProblemOf(err error) Problem {
	if field, ok := errors.AsType[*domain.FieldError](err); ok {
		problem := Invalid.With(field.Error())
		problem.Data = map[string][]fieldProblem{"errors": {{"value_error", []string{field.Field}, field.Error()}}}
		return problem
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return TooLarge.With("body: is larger than 1 MiB; send less")
	}
	switch {
	case errors.Is(err, domain.ErrNotFound):
		return NoSuchWorker
	case errors.Is(err, domain.ErrUnauthenticated):
		return Unauthenticated.With(err.Error())
	case errors.Is(err, domain.ErrForbidden):
		return Forbidden.With(err.Error())
	case errors.Is(err, domain.ErrRegistrationDisabled):
		return Disabled.With(err.Error())
	case errors.Is(err, domain.ErrUnavailable):
		return Unavailable.With(err.Error())
	}
	return Internal
}
