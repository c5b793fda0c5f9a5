package httpserver

import (
	"context"
	"net/http"
	"strings"
	"sync"
)

// streams are the requests that never finish by themselves. [http.Server.Shutdown]
// would wait for an event stream in vain, and does not know of WebSockets at all.
type streams struct {
	// mu guards the fields below.
	mu      sync.Mutex
	cancels map[*http.Request]context.CancelFunc
	ending  bool
	// drained is closed when the last stream has returned after end.
	drained chan struct{}
}

func newStreams() *streams {
	return &streams{cancels: map[*http.Request]context.CancelFunc{}, drained: make(chan struct{})}
}

func (s *streams) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" && !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
			next.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if !s.add(r, cancel) {
			// Stream clients retry a lost connection, but not every refusal.
			panic(http.ErrAbortHandler)
		}
		defer s.remove(r)
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *streams) add(r *http.Request, cancel context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ending {
		s.cancels[r] = cancel
	}
	return !s.ending
}

func (s *streams) remove(r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.cancels, r)
	if s.ending && len(s.cancels) == 0 {
		close(s.drained)
	}
}

// end must be called only once.
func (s *streams) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = true
	for _, cancel := range s.cancels {
		cancel()
	}
	if len(s.cancels) == 0 {
		close(s.drained)
	}
}

func (s *streams) wait(ctx context.Context) error {
	select {
	case <-s.drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
