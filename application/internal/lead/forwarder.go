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

// Forwarder delivers the event log to one sink, in each term that this coordinator leads.
type Forwarder struct {
	Sink ports.Sink
	// Position is the latest event that the sink has taken, and Failures counts
	// the deliveries that it has not.
	Position atomic.Int64
	Failures atomic.Uint64
	// stuck is set while an event is not being taken.
	stuck atomic.Pointer[domain.SinkError]
}

// delivery is a forwarder's work in one term.
type delivery struct {
	*Forwarder
	term         *term
	outage       pace.Outage
	taken, saved domain.Cursor
	savedAt      time.Time
}

func (f *Forwarder) run(ctx context.Context, t *term, from domain.Cursor) {
	log := t.Log.With("sink", f.Sink.Name())
	d := &delivery{Forwarder: f, term: t, taken: from, saved: from, outage: pace.Outage{Log: log, Task: "deliver events"}}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		d.saveProgress(ctx)
	}()
	for ctx.Err() == nil {
		f.Position.Store(d.taken.Seq)
		subscription, err := t.Feed.Subscribe(ctx, d.taken)
		if err == nil {
			err = d.follow(ctx, subscription)
			subscription.Close()
		}
		if errors.Is(err, domain.ErrCursorExpired) {
			if board, err := t.Database.Board(ctx); err == nil {
				next := resumption(d.taken, board.Span)
				log.Error("the log no longer has the sink's place; skipping events", "from", d.taken.String(), "to", next.String())
				d.taken = next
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

func (d *delivery) follow(ctx context.Context, subscription *feed.Subscription) error {
	for {
		changes, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if err := d.deliver(ctx, change); err != nil {
				return err
			}
			if time.Since(d.savedAt) > time.Second {
				d.saveProgress(ctx)
			}
		}
		d.saveProgress(ctx)
	}
}

// deliver gives up on a change only at an operator's word, since the next must not overtake it.
func (d *delivery) deliver(ctx context.Context, change domain.Change) error {
	defer d.show(nil)
	retry := pace.Backoff{Min: 500 * time.Millisecond, Max: time.Minute}
	for since := time.Now(); ; {
		err := d.Sink.Deliver(ctx, change)
		if d.outage.Note(ctx, err); err == nil {
			break
		}
		d.Failures.Add(1)
		d.saveProgress(ctx)
		d.show(&domain.SinkError{Sink: d.Sink.Name(), Event: change.Cursor, Error: domain.Storable(err.Error(), maxErrorText), Since: since})
		wait := retry.Next()
		if later, ok := errors.AsType[*ports.RetryLaterError](err); ok {
			wait = max(wait, later.After)
		}
		if d.skippedWithin(ctx, wait, change.Cursor) {
			d.outage.Log.Warn("an operator has skipped an event", "event", change.Cursor.String(), "authority", change.Authority)
			break
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	d.taken = change.Cursor
	d.Position.Store(d.taken.Seq)
	return nil
}

func (d *delivery) show(stuck *domain.SinkError) {
	if d.stuck.Swap(stuck) != stuck {
		d.term.reporter.stale.Raise()
	}
}

// skippedWithin waits for that long, unless an operator skips the event on any coordinator.
func (d *delivery) skippedWithin(ctx context.Context, wait time.Duration, event domain.Cursor) bool {
	progress, skippable := d.term.Database.(ports.SinkProgress)
	for end := time.Now().Add(wait); time.Now().Before(end) && pace.Sleep(ctx, min(time.Until(end), time.Second)); {
		if d.saveProgress(ctx); skippable {
			if taken, _ := progress.Taken(ctx, d.Sink.Name(), event); taken { // a failure is as good as a no
				return true
			}
		}
	}
	return false
}

// saveProgress may fail: the next save covers it, and at worst changes come again.
func (d *delivery) saveProgress(ctx context.Context) {
	if d.taken == d.saved {
		return
	}
	d.savedAt = time.Now()
	if d.term.leadership.Remember(ctx, ports.Memo{Progress: map[string]domain.Cursor{d.Sink.Name(): d.taken}}) == nil {
		d.saved = d.taken
	}
}
