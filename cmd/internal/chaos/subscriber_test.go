package chaos

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
)

const reconnectPause = 100 * time.Millisecond

// transport yields the data of each result, until the stream ends for any reason.
type transport func(ctx context.Context, c *harness.Coordinator, query string, variables client.Variables) iter.Seq[json.RawMessage]

var transports = map[string]transport{"WebSocket": overWebSocket, "SSE": overSSE}

func overWebSocket(ctx context.Context, c *harness.Coordinator, query string, variables client.Variables) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		for data, err := range c.Client.Subscribe(ctx, query, variables) {
			if err != nil || data != nil && !yield(data) {
				return
			}
		}
	}
}

func overSSE(ctx context.Context, c *harness.Coordinator, query string, variables client.Variables) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		body, _ := json.Marshal(map[string]any{"query": query, "variables": variables}) // only strings
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/graphql", bytes.NewReader(body))
		if err != nil {
			return
		}
		request.Header = http.Header{
			"Accept": {"text/event-stream"}, "Content-Type": {"application/json"}, "Authorization": {"Bearer " + harness.Secret},
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return
		}
		defer reply.Body.Close()
		for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
			if text, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); isData {
				var result struct{ Data, Errors json.RawMessage }
				if json.Unmarshal(text, &result) != nil || result.Errors != nil || !yield(result.Data) {
					return
				}
			}
		}
	}
}

// subscriber follows the log. Whenever its stream ends it resumes on the other
// coordinator, from the last cursor that it saw. It drops no repeat.
type subscriber struct {
	name      string
	transport transport
	// home is the index of the coordinator that it tries first.
	home int
	// hopEvery, if set, makes it hang up after so many events.
	hopEvery int
	// padding is more fields to select.
	padding string

	// streams counts those that it has opened.
	streams atomic.Int64

	mu   sync.Mutex // guards seen; whoever holds it stops the subscriber reading
	seen stream
}

// subscribe starts s at the present end of the log.
func (r *rig) subscribe(s *subscriber) *subscriber {
	text, err := r.coordinators[s.home].Client.EventCursor(r.t.Context())
	must(r.t, err)
	cursor, err := domain.ParseCursor("eventCursor", text)
	must(r.t, err)
	s.seen = stream{subscriber: s.name, after: cursor.Seq}

	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() {
		for turn := s.home; r.t.Context().Err() == nil; turn++ {
			if err := s.follow(r.t.Context(), r.coordinators[turn%2], &cursor); err != nil {
				r.t.Errorf("%s: %v", s.name, err)
				return
			}
			time.Sleep(reconnectPause)
		}
	})
	return s
}

// follow reads one stream, and moves cursor along.
func (s *subscriber) follow(ctx context.Context, c *harness.Coordinator, cursor *domain.Cursor) error {
	query := `subscription($after: String) { workerChanged(after: $after) {
		event { cursor authority status ` + s.padding + ` } worker { rowId } } }`
	s.streams.Add(1)
	count := 0
	for data := range s.transport(ctx, c, query, client.Variables{"after": cursor.String()}) {
		var next struct {
			WorkerChanged struct {
				Event  client.Event
				Worker client.Worker
			}
		}
		err := json.Unmarshal(data, &next)
		if err != nil {
			return err
		}
		e := next.WorkerChanged.Event
		if *cursor, err = domain.ParseCursor("cursor", e.Cursor); err != nil {
			return err
		}
		s.mu.Lock()
		s.seen.events = append(s.seen.events, event{cursor.Seq, e.Authority, row{next.WorkerChanged.Worker.RowID, e.Status}})
		s.mu.Unlock()
		if count++; count == s.hopEvery {
			break
		}
	}
	return nil
}

// streamUpTo waits a while for event head, and returns what was seen up to it.
func (s *subscriber) streamUpTo(head int64, deadline time.Time) stream {
	for ; ; time.Sleep(reconnectPause) {
		s.mu.Lock()
		seen := s.seen
		seen.events = slices.Clone(seen.events)
		s.mu.Unlock()
		if slices.ContainsFunc(seen.events, func(e event) bool { return e.seq == head }) || time.Now().After(deadline) {
			seen.events = slices.DeleteFunc(seen.events, func(e event) bool { return e.seq > head })
			return seen
		}
	}
}
