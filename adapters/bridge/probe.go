package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// keepProbing starts afresh at each PUT, since a stock worker opens its port only after that.
func (b *Bridge) keepProbing(ctx context.Context) {
	for ctx.Err() == nil {
		probing, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		if started := b.snapshot(); started.Worker != nil {
			running.Go(func() { b.probe(probing, started) })
		}
		select {
		case <-ctx.Done():
		case <-b.restarted:
		}
		stop()
		running.Wait()
	}
}

func (b *Bridge) probe(ctx context.Context, started state) {
	healthy := started.Answered && !started.Down
	application.WatchHealth(ctx, b.config.Announcer, b.config.Probe(started.Worker.Spec), healthy, func(failure domain.Reason, err error) {
		b.update(func(s *state) {
			if s.StartedAt.Equal(started.StartedAt) {
				s.probed(failure, time.Since(s.HeardAt) < b.config.Silence)
			}
		})
		if err != nil {
			b.log.Warn("the worker's port fails; withdrawing it until that answers again", "reason", failure, "error", err)
		} else {
			b.log.Info("the worker's port answers")
		}
	})
}
