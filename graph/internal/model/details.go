package model

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Details reads the fields of one worker that cost a query.
type Details interface {
	// Availability covers the window, and may cover more.
	Availability(ctx context.Context, window time.Duration) (domain.Availability, error)
	History(ctx context.Context, kinds []domain.EventKind, limit int) ([]domain.Event, error)
	AppCount(ctx context.Context) (int, error)
	Apps(ctx context.Context, after uuid.UUID, limit int) ([]domain.App, error)
	Warnings(ctx context.Context) ([]domain.Warning, error)
}
