package ports

import "context"

type ownWorkKey struct{}

// WithOwnWork marks the reads made with ctx as the coordinator's own. A [Database]
// should keep them from waiting behind those of the API's clients.
func WithOwnWork(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownWorkKey{}, true)
}

// IsOwnWork reports whether ctx comes from [WithOwnWork].
func IsOwnWork(ctx context.Context) bool { return ctx.Value(ownWorkKey{}) != nil }
