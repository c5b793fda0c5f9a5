package client

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 3 * time.Second
)

// Watch selects the events to follow.
type Watch struct {
	// After is a cursor; see [Client.EventCursor].
	After     string
	Authority string
	Kinds     []string
}

var watchQuery = `subscription($after: String, $authority: String, $kind: [WorkerEventKind!]) {
	workerChanged(after: $after, authority: $authority, kind: $kind) { event ` + selection[Event]() + ` } }`

// Watch passes each event to handle, once and in order, and reconnects whenever
// it must. It ends with ctx, with handle's error, or with a refusal that no retry
// can cure, such as an expired cursor.
func (c *Client) Watch(ctx context.Context, w Watch, log *slog.Logger, handle func(Event) error) error {
	pause, interrupted := firstPause, false
	for {
		began := time.Now()
		variables := Variables{"after": w.After, "authority": orNull(w.Authority), "kind": w.Kinds}
		for data, err := range c.Subscribe(ctx, watchQuery, variables) {
			switch code := Code(err); {
			case ctx.Err() != nil:
				return ctx.Err()
			case code == Unauthenticated || code == Forbidden || code == BadUserInput || code == CursorExpired:
				return err
			case err != nil:
				if !interrupted {
					log.Warn("watch interrupted, reconnecting", "error", err, "cursor", w.After)
				}
				interrupted = true
			case data == nil:
				if interrupted {
					log.Info("watch resumed", "cursor", w.After)
				}
				interrupted = false
			default:
				var next struct{ WorkerChanged struct{ Event Event } }
				if err := json.Unmarshal(data, &next); err != nil {
					return err
				}
				if err := handle(next.WorkerChanged.Event); err != nil {
					return err
				}
				w.After = next.WorkerChanged.Event.Cursor
			}
		}
		if time.Since(began) > maxPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
			pause = min(2*pause, maxPause)
		}
	}
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
