package application

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Cordon keeps new apps off a worker until expiresAt or, if that is zero, until
// [Coordinator.Uncordon]. It replaces any earlier cordon, and no announcement undoes it.
func (c *Coordinator) Cordon(ctx context.Context, authority, reason string, expiresAt time.Time) (domain.Worker, error) {
	if err := domain.CheckText("reason", reason, domain.MaxCordonReason); err != nil {
		return domain.Worker{}, err
	}
	now := time.Now()
	if !expiresAt.IsZero() && (!expiresAt.After(now) || expiresAt.After(now.AddDate(100, 0, 0))) {
		return domain.Worker{}, &domain.FieldError{
			Field: "expiresAt", Problem: "is in the past, or more than a century away", Fix: "give a time to come, or none",
		}
	}
	stored := func(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
	return c.operate(ctx, authority, domain.Intent{Cordon: &domain.Cordon{Reason: reason, At: stored(now), ExpiresAt: stored(expiresAt)}})
}

// Uncordon lifts a worker's cordon, if it has one.
func (c *Coordinator) Uncordon(ctx context.Context, authority string) (domain.Worker, error) {
	return c.operate(ctx, authority, domain.Intent{Uncordon: true})
}

// Retire makes a worker TERMINATED. Only an instance first seen afterwards brings it back.
func (c *Coordinator) Retire(ctx context.Context, authority string) (domain.Worker, error) {
	return c.operate(ctx, authority, domain.Intent{Retire: true})
}

func (c *Coordinator) operate(ctx context.Context, authority string, intent domain.Intent) (domain.Worker, error) {
	if err := checkAuthorities([]string{authority}); err != nil {
		return domain.Worker{}, err
	}
	return c.requests.Apply(ctx, authority, intent)
}
