package httpserver

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/appproxy-discovery/rollcall/adapters/access"
)

// streams are the requests that never finish by themselves. [http.Server.Shutdown]
// would wait for an event stream in vain, and does not know of WebSockets at all.
type streams struct {
	guard  *access.Guard
	ending context.Context
	end    context.CancelFunc
	// open is read-locked by each stream.
	open sync.RWMutex
}

func newStreams(guard *access.Guard) *streams {
	ending, end := context.WithCancel(context.Background())
	return &streams{guard: guard, ending: ending, end: end}
}

func (s *streams) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" && !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
			next.ServeHTTP(w, r)
			return
		}
		if s.ending.Err() != nil || !s.open.TryRLock() {
			// Stream clients retry a lost connection, but not every refusal.
			panic(http.ErrAbortHandler)
		}
		defer s.open.RUnlock()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.ending, cancel)()
		// Its client reconnects, and must show its token again.
		defer s.guard.AfterRevocation(cancel)()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// wait returns once every stream has, and admits no more. Call it once.
func (s *streams) wait(ctx context.Context) error {
	drained := make(chan struct{})
	go func() { s.open.Lock(); close(drained) }()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
