// Package turns bounds how many costly requests are served at once.
package turns

import (
	"context"
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

const maxWait = time.Minute

// Turns serves first whoever came first. It is safe for concurrent use.
type Turns struct{ taken chan struct{} }

func New(atOnce int) *Turns { return &Turns{make(chan struct{}, atOnce)} }

// Do calls serve in its turn. Its error wraps [domain.ErrUnavailable] if that is too long in coming.
func (t *Turns) Do(ctx context.Context, serve func() error) error {
	select {
	case t.taken <- struct{}{}:
		defer func() { <-t.taken }()
		return serve()
	case <-time.After(maxWait):
		return fmt.Errorf("%w: this coordinator has too many readers; try later, or another", domain.ErrUnavailable)
	case <-ctx.Done():
		return ctx.Err()
	}
}
