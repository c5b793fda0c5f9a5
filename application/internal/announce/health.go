package announce

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	maxCheckInterval = 2 * time.Second
	// failuresToWithdraw keeps one slow answer from taking a worker out.
	failuresToWithdraw = 3
)

// WhileHealthy calls run for each spell of health, with a context that ends with
// the spell, until ctx ends. Calls of run do not overlap.
func WhileHealthy(ctx context.Context, health ports.HealthCheck, heartbeat time.Duration, log *slog.Logger, run func(context.Context)) {
	g := gate{health: health, interval: min(heartbeat, maxCheckInterval)}
	if err := g.check(ctx); err != nil {
		if ctx.Err() == nil {
			log.Warn("the health check fails; the worker will be announced once it passes", "error", err)
		}
		if !g.awaitHealth(ctx) {
			return
		}
	}
	for {
		log.Info("the health check passes")
		spell, end := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { run(spell) })
		if err := g.awaitSickness(ctx); err != nil {
			log.Warn("the health check keeps failing; withdrawing the worker until it passes", "error", err)
		}
		end()
		running.Wait()
		if !g.awaitHealth(ctx) {
			return
		}
	}
}

type gate struct {
	health   ports.HealthCheck
	interval time.Duration
}

func (g gate) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return g.health.Check(ctx)
}

// awaitHealth reports whether a check passed before ctx ended.
func (g gate) awaitHealth(ctx context.Context) bool {
	for pace.Sleep(ctx, g.interval) {
		if g.check(ctx) == nil {
			return true
		}
	}
	return false
}

// awaitSickness returns the last of a run of failures, or nil if ctx ends first.
func (g gate) awaitSickness(ctx context.Context) error {
	for failures := 0; pace.Sleep(ctx, g.interval); {
		err := g.check(ctx)
		if err == nil {
			failures = 0
		} else if failures++; failures == failuresToWithdraw && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
