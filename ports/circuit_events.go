package ports

import (
	"context"

	"github.com/google/uuid"
)

// CircuitEvents overhears what Backend.AI's coordinator tells its workers.
type CircuitEvents interface {
	// Listen calls heard, one call at a time, for each circuit that a worker is
	// told to add, change or remove. It returns when ctx ends. Events are missed
	// while the connection is down.
	Listen(ctx context.Context, heard func(authority string, circuitID uuid.UUID))
}
