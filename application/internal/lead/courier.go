package lead

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Courier carries the log to one sink, term after term.
type Courier struct {
	Sink ports.Sink
	// Position is the latest event that the sink has taken, and Failures counts
	// the deliveries that it has not.
	Position atomic.Int64
	Failures atomic.Uint64
}

// round is a courier's work in one term.
type round struct {
	*Courier
	term         *term
	outage       pace.Outage
	taken, saved domain.Cursor
	savedAt      time.Time
}

func (c *Courier) run(ctx context.Context, t *term, from domain.Cursor) {
	log := t.Log.With("sink", c.Sink.Name())
	r := &round{Courier: c, term: t, taken: from, saved: from, outage: pace.Outage{Log: log, Task: "deliver events"}}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		r.saveProgress(ctx)
	}()
	for ctx.Err() == nil {
		c.Position.Store(r.taken.Seq)
		subscription, err := t.Feed.Subscribe(ctx, r.taken)
		if err == nil {
			err = r.follow(ctx, subscription)
			subscription.Close()
		}
		if errors.Is(err, domain.ErrCursorExpired) {
			if board, err := t.Store.Board(ctx); err == nil {
				next := resumption(r.taken, board.Span)
				log.Error("the log no longer has the sink's place; skipping events", "from", r.taken.String(), "to", next.String())
				r.taken = next
				continue
			}
		}
		pace.Sleep(ctx, time.Second)
	}
}

// resumption is where to go on after a cursor has expired.
func resumption(expired domain.Cursor, span domain.LogSpan) domain.Cursor {
	if expired.Log == span.Head.Log && expired.Seq < span.Pruned {
		return domain.Cursor{Log: expired.Log, Seq: span.Pruned}
	}
	return span.Head // a restored log: what it holds was delivered before
}

func (r *round) follow(ctx context.Context, subscription *feed.Subscription) error {
	for {
		changes, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if err := r.deliver(ctx, change); err != nil {
				return err
			}
			if time.Since(r.savedAt) > time.Second {
				r.saveProgress(ctx)
			}
		}
		r.saveProgress(ctx)
	}
}

// deliver never gives up on a change, since the next must not overtake it.
func (r *round) deliver(ctx context.Context, change domain.Change) error {
	retry := pace.Backoff{Min: 500 * time.Millisecond, Max: time.Minute}
	for ctx.Err() == nil {
		err := r.Sink.Deliver(ctx, change)
		r.outage.Note(ctx, err)
		if err == nil {
			r.taken = change.Cursor
			r.Position.Store(r.taken.Seq)
			return nil
		}
		r.Failures.Add(1)
		r.saveProgress(ctx)
		pace.Sleep(ctx, retry.Next())
	}
	return ctx.Err()
}

// saveProgress may fail: the next save covers it, and at worst changes come again.
func (r *round) saveProgress(ctx context.Context) {
	if r.taken == r.saved {
		return
	}
	r.savedAt = time.Now()
	if r.term.leadership.Remember(ctx, ports.Memo{Progress: map[string]domain.Cursor{r.Sink.Name(): r.taken}}) == nil {
		r.saved = r.taken
	}
}
