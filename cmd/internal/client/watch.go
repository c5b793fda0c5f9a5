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

// Watch passes each event to handle, once and in order, and resumes from the last
// cursor when the connection breaks. It ends with ctx, with handle's error, or with
// an error that a retry would repeat, such as an expired cursor.
func (c *Client) Watch(ctx context.Context, w Watch, log *slog.Logger, handle func(Event) error) error {
	pause, interrupted := firstPause, false
	for {
		began := time.Now()
		variables := __watchEventsInput{After: w.After, Authority: orNull(w.Authority), Kind: w.Kinds}
		for data, err := range c.subscribeToKnownFields(ctx, watchEvents_Operation, variables) {
			switch code := Code(err); {
			case ctx.Err() != nil:
				return ctx.Err()
			// A token that can be replaced may get its new value after the coordinator has.
			case code == Unauthenticated && c.config.LatestToken == nil || code == Forbidden || code == BadUserInput || code == CursorExpired:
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
				var next watchEventsResponse
				if err := json.Unmarshal(data, &next); err != nil {
					return err
				}
				if err := handle(next.WorkerChanged.Event.Event); err != nil {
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

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
