package transport

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
)

// serveEvents speaks graphql-sse's "distinct connections" mode, in which even a
// request that could not be prepared gets its errors as an event.
func (h *Handler) serveEvents(w http.ResponseWriter, r *http.Request, grant domain.Grant, operation *engine.Operation, errs gqlerror.List) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	stream := &eventStream{writer: w, control: http.NewResponseController(w), timeout: h.ClientTimeout}
	if errs == nil && !operation.IsSubscription() {
		operation.Execute(r.Context(), stream.finish, cutOff(w))
		return
	}
	if errs == nil {
		errs = h.streamEvents(r.Context(), grant, operation, stream)
	}
	if errs != nil {
		stream.finish(engine.Failure(errs))
	}
}

func (h *Handler) streamEvents(ctx context.Context, grant domain.Grant, operation *engine.Operation, stream *eventStream) gqlerror.List {
	var pinger sync.WaitGroup
	defer pinger.Wait()
	ctx, cancel := untilExpiry(ctx, grant)
	defer cancel()
	subscription, errs := operation.Subscribe(ctx)
	if errs != nil {
		return errs
	}
	pinger.Go(func() {
		defer cancel()
		ticker := time.NewTicker(h.pingInterval())
		defer ticker.Stop()
		// The first ping carries the headers, which tell the client that it is subscribed.
		for stream.ping() == nil {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	})
	return h.follow(ctx, subscription, stream.next)
}

type eventStream struct {
	// mu keeps a ping out of the middle of an event.
	mu      sync.Mutex
	writer  http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
}

func (s *eventStream) next(responses [][]byte) error {
	var events []byte
	var parts [][]byte
	for _, response := range responses {
		if events = append(events, "event: next\ndata: "...); len(response) > copiedBytes {
			parts, events = append(parts, events, response), nil
		} else {
			events = append(events, response...)
		}
		events = append(events, "\n\n"...)
	}
	return s.write(append(parts, events)...)
}

func (s *eventStream) finish(response []byte) {
	_ = s.write([]byte("event: next\ndata: "), response, []byte("\n\nevent: complete\ndata: \n\n")) // fails only if the client has gone
}

// ping skips its turn while an event is being written.
func (s *eventStream) ping() error {
	if !s.mu.TryLock() {
		return nil
	}
	defer s.mu.Unlock()
	return s.writeLocked([]byte(":\n\n"))
}

func (s *eventStream) write(parts ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeLocked(parts...)
}

func (s *eventStream) writeLocked(parts ...[]byte) error {
	// Pings renew the deadline long before it can pass on an idle stream. A host's
	// wrapper of the writer may not support it, and the stream works without.
	_ = s.control.SetWriteDeadline(time.Now().Add(s.timeout))
	for _, part := range parts {
		if _, err := s.writer.Write(part); err != nil {
			return err
		}
	}
	return s.control.Flush()
}
