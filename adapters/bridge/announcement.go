package bridge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// keepAnnounced runs one announcer for each start of the worker, and for each
// return from silence. A record that was handed over is always taken up, even if
// the state has moved on, so that it gets its goodbye.
func (b *Bridge) keepAnnounced(ctx context.Context) (err error) {
	var last *application.Announcer
	for current := b.inherited; err == nil && ctx.Err() == nil; {
		if current.InstanceID == "" {
			b.stayWithdrawn(ctx, last, current)
			current = b.snapshot()
			continue
		}
		record := current.Worker.Record
		record.InstanceID, record.RegisteredAt = current.InstanceID, current.StartedAt
		if last, err = b.newAnnouncer(record); err == nil {
			current, err = b.announce(ctx, last, current)
		}
	}
	return err
}

// stayWithdrawn waits for a change. last is nil before the first announcement.
func (b *Bridge) stayWithdrawn(ctx context.Context, last *application.Announcer, current state) {
	if last != nil {
		// A stock worker closes its port before its DELETE, so a clean stop begins as a failure.
		if current.Stopped {
			last.Excuse(ctx)
		}
		defer last.RepeatGoodbye(ctx)()
	}
	b.awaitChange(ctx, b.config.Silence)
}

// announce returns the first state that calls for another announcement, or for none.
func (b *Bridge) announce(ctx context.Context, announcer *application.Announcer, announced state) (state, error) {
	announcing, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() { result <- announcer.Run(announcing) }()

	for {
		b.awaitChange(ctx, b.patienceLeft())
		b.withdrawIfSilent()
		current := b.snapshot()
		switch {
		case current.InstanceID != announced.InstanceID && current.Failure != "":
			stop(application.Failure(current.Failure))
		case current.InstanceID != announced.InstanceID:
			stop(nil)
		case current.Worker != announced.Worker || ctx.Err() != nil:
			stop(application.ErrHandOver)
		default:
			continue
		}
		return current, <-result
	}
}

func (b *Bridge) newAnnouncer(record domain.Record) (*application.Announcer, error) {
	config := b.config.Announcer
	ours := config.Record
	record.Stock = true
	record.Version = cmp.Or(record.Version, ours.Version)
	record.PrometheusAddress = cmp.Or(record.PrometheusAddress, ours.PrometheusAddress, record.Spec.APIAddress())
	record.Spec.AppFilters = slices.Concat(record.Spec.AppFilters, ours.Spec.AppFilters)
	if len(record.Labels) == 0 {
		record.Labels = ours.Labels
	}
	config.Record = record
	return application.NewAnnouncer(config)
}

func (b *Bridge) awaitChange(ctx context.Context, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-b.changed:
	case <-time.After(longest):
	}
}

func (b *Bridge) patienceLeft() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.patienceLeftLocked()
}

func (b *Bridge) patienceLeftLocked() time.Duration {
	if b.held > 0 {
		return b.config.Silence
	}
	return b.config.Silence - time.Since(b.state.HeardAt)
}

func (b *Bridge) withdrawIfSilent() {
	if b.patienceLeft() > 0 {
		return
	}
	withdrawn := false
	b.update(func(s *state) {
		if withdrawn = s.InstanceID != "" && b.patienceLeftLocked() <= 0; withdrawn {
			s.withdraw(domain.Unresponsive)
		}
	})
	if withdrawn {
		b.log.Warn("the worker's heartbeats have stopped; withdrawing it until the next one", "silent_for", b.config.Silence)
	}
}
