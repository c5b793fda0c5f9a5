// Package resolver turns the schema's fields into calls on the coordinator.
//
// Resolvers check arguments and convert answers. They return the domain's errors
// as they are, and leave it to their caller to say who may run what.
package resolver

import (
	"cmp"
	"context"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/generated"
)

type Root struct {
	coordinator *application.Coordinator
}

func New(coordinator *application.Coordinator) Root { return Root{coordinator} }

func (r Root) Query() generated.QueryResolver               { return queries(r) }
func (r Root) Mutation() generated.MutationResolver         { return mutations(r) }
func (r Root) Subscription() generated.SubscriptionResolver { return subscriptions(r) }
func (Root) Worker() generated.WorkerResolver               { return workerFields{} }

type grantKey struct{}

// WithGrant says who is asking.
func WithGrant(ctx context.Context, grant domain.Grant) context.Context {
	return context.WithValue(application.WithActor(ctx, grant.Actor), grantKey{}, grant)
}

func grantOf(ctx context.Context) domain.Grant {
	grant, _ := ctx.Value(grantKey{}).(domain.Grant)
	return grant
}

// optional turns the zero value into null.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// given turns null into the zero value.
func given[T any](pointer *T) T { return givenOr(pointer, *new(T)) }

func givenOr[T any](pointer *T, fallback T) T { return *cmp.Or(pointer, &fallback) }

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
