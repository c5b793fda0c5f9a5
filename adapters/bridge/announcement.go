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
// return from silence.
func (b *Bridge) keepAnnounced(ctx context.Context) error {
	for ctx.Err() == nil {
		if current := b.snapshot(); current.InstanceID == "" {
			b.awaitChange(ctx, b.config.Silence)
		} else if err := b.announce(ctx, current); err != nil {
			return err
		}
	}
	return nil
}

// announce returns when the state calls for another announcement, or for none.
func (b *Bridge) announce(ctx context.Context, announced state) error {
	record := announced.Worker.Record
	record.InstanceID, record.RegisteredAt = announced.InstanceID, announced.StartedAt
	announcer, err := b.newAnnouncer(record)
	if err != nil {
		return err
	}
	announcing, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() { result <- announcer.Run(announcing) }()

	for {
		b.awaitChange(ctx, b.patienceLeft())
		b.withdrawIfSilent()
		switch current := b.snapshot(); {
		case current.InstanceID != announced.InstanceID:
			stop(nil)
		case current.Worker != announced.Worker || ctx.Err() != nil:
			stop(application.ErrHandOver)
		default:
			continue
		}
		return <-result
	}
}

func (b *Bridge) newAnnouncer(record domain.Record) (*application.Announcer, error) {
	config := b.config.Announcer
	ours := config.Record
	record.Version = cmp.Or(record.Version, ours.Version)
	record.PrometheusAddress = cmp.Or(record.PrometheusAddress, ours.PrometheusAddress)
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
			s.InstanceID = ""
		}
	})
	if withdrawn {
		b.log.Warn("the worker's heartbeats have stopped; withdrawing it until the next one", "silent_for", b.config.Silence)
	}
}
