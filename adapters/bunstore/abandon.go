package bunstore

import (
	"context"
	"errors"
	"sync"
)

var errAbandoned = errors.New("another connection has gone silent")

// requestGroup is the requests under way. When the listener's connection goes silent, theirs
// most likely have too, and to wait for their deadlines would keep a pool from new ones.
type requestGroup struct {
	mu      sync.Mutex // guards members
	members map[context.Context]context.CancelCauseFunc
}

func (g *requestGroup) join(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		g.members = map[context.Context]context.CancelCauseFunc{}
	}
	g.members[ctx] = cancel
	return ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.members, ctx)
		cancel(nil)
	}
}

func (g *requestGroup) abandon() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, cancel := range g.members {
		cancel(errAbandoned)
	}
}
