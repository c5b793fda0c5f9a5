package ports

import (
	"context"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// CircuitReader reads the apps that Backend.AI has placed.
type CircuitReader interface {
	// Circuits returns all circuits of the workers, oldest first, or an error:
	// never a false empty list. A database of our own has none.
	Circuits(ctx context.Context, workerIDs []uuid.UUID) ([]domain.Circuit, error)
}
