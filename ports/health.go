package ports

import "context"

// HealthCheck asks whether the proxy that is being announced can serve.
type HealthCheck interface {
	// Check returns nil if it can, or else says why not. Calls do not overlap, and
	// each has a deadline.
	Check(ctx context.Context) error
}
