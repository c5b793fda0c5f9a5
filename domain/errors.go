package domain

import "errors"

// Failures that callers tell apart with [errors.Is]. The text of an error that
// wraps one of them is safe to show to an API user.
var (
	// ErrNotFound means that no worker has the given id or authority.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that a dependency cannot answer now; a retry may succeed.
	ErrUnavailable = errors.New("unavailable")
	// ErrConflict means that a change was conditional, and its condition does not hold.
	ErrConflict = errors.New("conflict")
	// ErrCursorExpired means that the events after a cursor cannot all be
	// delivered: they are past retention, or the cursor is from another database.
	ErrCursorExpired = errors.New("cursor expired: query the workers again and follow from that answer's eventCursor")
	// ErrRegistrationDisabled means that direct registration has been phased out.
	ErrRegistrationDisabled = errors.New("direct registration is disabled: announce the worker in Redis or etcd")
)

// FieldError is bad input: which field, what is wrong with it and what to do.
type FieldError struct {
	Field   string
	Problem string
	Fix     string
}

func (e *FieldError) Error() string {
	if e.Fix == "" {
		return e.Field + ": " + e.Problem
	}
	return e.Field + ": " + e.Problem + "; " + e.Fix
}

// BareRecordError marks a record without a spec, as stock Backend.AI workers
// write. It is no fault, and it changes nothing.
type BareRecordError struct {
	Authority string
}

func (e *BareRecordError) Error() string {
	return "the record of " + Excerpt(e.Authority) + " has no extra field, so it carries no spec"
}
