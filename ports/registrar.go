package ports

import (
	"context"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Registrar is a worker's side of direct registration with one coordinator. It
// works whether or not the coordinator was up when it was made.
//
// A coordinator that answers, and says no, causes an error that wraps
// [domain.ErrUnauthenticated], [domain.ErrForbidden] or
// [domain.ErrRegistrationDisabled].
type Registrar interface {
	// Address names the coordinator, without credentials.
	Address() string

	// Register returns the id of the record's worker. Repeating it replaces the
	// instance's spec.
	Register(ctx context.Context, record domain.Record) (workerID uuid.UUID, err error)

	// Heartbeat returns [domain.ErrNotFound] if the instance must register again.
	Heartbeat(ctx context.Context, workerID uuid.UUID, instanceID string) error

	// Deregister says goodbye, which ends the instance in every source. A worker
	// that the coordinator does not know is no error.
	Deregister(ctx context.Context, workerID uuid.UUID, instanceID string) error
}

// FailureDeregistrar is an optional part of a [Registrar].
type FailureDeregistrar interface {
	// DeregisterFor is [Registrar.Deregister] with a [domain.Goodbye.Reason]. Only a
	// coordinator that has understood the reason may get a plain goodbye after it:
	// Backend.AI's would count that as a second process.
	DeregisterFor(ctx context.Context, workerID uuid.UUID, instanceID string, reason domain.Reason) (understood bool, err error)
}
