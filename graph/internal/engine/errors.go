package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
)

// The values of extensions.code.
const (
	codeUnauthenticated = "UNAUTHENTICATED"
	codeForbidden       = "FORBIDDEN"
	codeBadUserInput    = "BAD_USER_INPUT"
	codeNotFound        = "NOT_FOUND"
	codeConflict        = "CONFLICT"
	codeCursorExpired   = "CURSOR_EXPIRED"
	codeUnavailable     = "UNAVAILABLE"
	codeInternal        = "INTERNAL"
)

// maxErrors keeps one failure from being repeated for each worker of a page.
const maxErrors = 20

// present decides what a client is told of err.
func (e *Engine) present(ctx context.Context, err error) *gqlerror.Error {
	shown := &gqlerror.Error{Message: err.Error()}
	if located, ok := errors.AsType[*gqlerror.Error](err); ok {
		shown = &gqlerror.Error{Message: located.Message, Path: located.Path, Locations: located.Locations}
	}
	code := codeInternal
	fieldErr, isFieldErr := errors.AsType[*domain.FieldError](err)
	switch {
	case isFieldErr:
		shown.Extensions = map[string]any{"code": codeBadUserInput, "field": fieldErr.Field}
		return shown
	case len(shown.Path) > len(graphql.GetPath(ctx)): // the path goes on into an argument
		code = codeBadUserInput
	case errors.Is(err, domain.ErrUnauthenticated):
		code = codeUnauthenticated
	case errors.Is(err, domain.ErrForbidden):
		code = codeForbidden
	case errors.Is(err, domain.ErrNotFound):
		code = codeNotFound
	case errors.Is(err, domain.ErrConflict):
		code = codeConflict
	case errors.Is(err, domain.ErrCursorExpired):
		code = codeCursorExpired
	case errors.Is(err, domain.ErrUnavailable):
		code = codeUnavailable
	case errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		code, shown.Message = codeUnavailable, "unavailable: the operation ran out of time, or was cancelled"
	default:
		e.logHidden(ctx, shown)
		shown.Message = "internal error: the coordinator's log has the cause"
	}
	shown.Extensions = map[string]any{"code": code}
	return shown
}

// hiddenError is the latest error to have been logged.
type hiddenError struct {
	message string
	second  int64
}

// logHidden writes one line a second for a failure that every worker of a page repeats.
func (e *Engine) logHidden(ctx context.Context, err *gqlerror.Error) {
	now := hiddenError{err.Message, time.Now().Unix()}
	if last := e.lastHidden.Swap(&now); last == nil || *last != now {
		e.log.ErrorContext(ctx, "GraphQL operation failed", "path", err.Path.String(), "error", err.Message)
	}
}

// Panicked turns what recover returned into an error for the log.
func Panicked(cause any) error { return fmt.Errorf("panic: %v\n%s", cause, debug.Stack()) }

// Errors presents an error that arose outside any field.
func (e *Engine) Errors(ctx context.Context, err error) gqlerror.List {
	return gqlerror.List{e.present(ctx, err)}
}

// badInput marks the errors of parsing and validation.
func badInput(errs ...*gqlerror.Error) gqlerror.List {
	for _, err := range errs {
		err.Extensions = map[string]any{"code": codeBadUserInput}
	}
	return errs
}

// PersistedQueryNotSupported is the error on which Apollo's clients send the query's text instead of its hash.
func PersistedQueryNotSupported() gqlerror.List {
	return gqlerror.List{{Message: "PersistedQueryNotSupported", Extensions: map[string]any{"code": "PERSISTED_QUERY_NOT_SUPPORTED"}}}
}

// Status is the HTTP status of a request that errs kept from being executed.
func Status(errs gqlerror.List) int {
	switch errs[0].Extensions["code"] {
	case codeForbidden:
		return http.StatusForbidden
	case codeUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// Retryable reports whether the same request may succeed later.
func Retryable(errs gqlerror.List) bool {
	return len(errs) > 0 && errs[0].Extensions["code"] == codeUnavailable
}

// EncodeErrors returns a JSON array.
func EncodeErrors(errs gqlerror.List) []byte {
	encoded, _ := json.Marshal(errs[:min(len(errs), maxErrors)]) // they hold only text and numbers
	return encoded
}

// Failure is the JSON response to a request that was not executed.
func Failure(errs gqlerror.List) []byte {
	return fmt.Appendf(nil, `{"errors":%s}`, EncodeErrors(errs))
}
