package application

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

type actorKey struct{}

// WithActor names who makes the cordons, retirements, archivings and forced refreshes
// that are asked for with ctx.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, domain.Storable(actor, domain.MaxActor))
}

func actorOf(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}

// Cordon keeps new apps off a worker until expiresAt or, if that is zero, until
// [Coordinator.Uncordon]. It replaces any earlier cordon, and no announcement undoes it.
func (c *Coordinator) Cordon(ctx context.Context, authority, reason string, expiresAt time.Time) (domain.Worker, error) {
	return c.CordonIf(ctx, authority, reason, expiresAt, nil)
}

// CordonIf is [Coordinator.Cordon] on condition that the present cordon was set at *setAt or,
// if that is zero, that there is none. Otherwise its error wraps [domain.ErrConflict].
// A nil setAt is no condition.
func (c *Coordinator) CordonIf(ctx context.Context, authority, reason string, expiresAt time.Time, setAt *time.Time) (domain.Worker, error) {
	cordon, err := newCordon(ctx, reason, expiresAt)
	if err != nil {
		return domain.Worker{}, err
	}
	return c.operate(ctx, authority, domain.Intent{Cordon: cordon}, setAt)
}

func newCordon(ctx context.Context, reason string, expiresAt time.Time) (*domain.Cordon, error) {
	now := time.Now()
	if !expiresAt.IsZero() && (!expiresAt.After(now) || expiresAt.After(now.AddDate(100, 0, 0))) {
		return nil, refuse("expiresAt", "is in the past, or more than a century away", "give a time to come, or none")
	}
	stored := func(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
	cordon := &domain.Cordon{Reason: reason, At: stored(now), ExpiresAt: stored(expiresAt), Actor: actorOf(ctx)}
	return cordon, domain.CheckText("reason", reason, domain.MaxCordonReason)
}

// Uncordon lifts a worker's cordon, if it has one.
func (c *Coordinator) Uncordon(ctx context.Context, authority string) (domain.Worker, error) {
	return c.UncordonIf(ctx, authority, nil)
}

// UncordonIf is [Coordinator.Uncordon] with the condition of [Coordinator.CordonIf].
func (c *Coordinator) UncordonIf(ctx context.Context, authority string, setAt *time.Time) (domain.Worker, error) {
	return c.operate(ctx, authority, domain.Intent{Uncordon: true}, setAt)
}

// Retire makes a worker TERMINATED. Only an instance first seen afterwards brings it back.
func (c *Coordinator) Retire(ctx context.Context, authority string) (domain.Worker, error) {
	return c.operate(ctx, authority, domain.Intent{Retire: true}, nil)
}

func (c *Coordinator) operate(ctx context.Context, authority string, intent domain.Intent, cordonSetAt *time.Time) (none domain.Worker, err error) {
	if err := checkAuthorities([]string{authority}); err != nil {
		return none, err
	}
	var conflict error
	intent.Actor = actorOf(ctx)
	workers, err := c.requests.ApplyAll(ctx, []string{authority}, func(w domain.Worker) domain.Intent {
		if conflict = checkCordon(w.Cordon, cordonSetAt); conflict != nil {
			return domain.Intent{}
		}
		return intent
	})
	switch {
	case err != nil:
		return none, err
	case workers[authority].ID == uuid.Nil:
		return none, fmt.Errorf("worker %s: %w", domain.Excerpt(authority), domain.ErrNotFound)
	case conflict != nil:
		return none, conflict
	}
	return workers[authority], nil
}

func checkCordon(cordon *domain.Cordon, setAt *time.Time) error {
	switch {
	case setAt == nil, cordon == nil && setAt.IsZero():
		return nil
	case cordon == nil:
		return fmt.Errorf("%w: its cordon has been lifted meanwhile", domain.ErrConflict)
	case !cordon.At.Truncate(time.Millisecond).Equal(setAt.Truncate(time.Millisecond)): // all that a browser's Date holds
		return fmt.Errorf("%w: it has been cordoned meanwhile, by %s: %s", domain.ErrConflict, domain.Excerpt(cordon.Actor), domain.Excerpt(cordon.Reason))
	}
	return nil
}
