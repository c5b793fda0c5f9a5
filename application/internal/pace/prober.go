package pace

import (
	"context"
	"errors"
	"time"

	"github.com/appproxy-discovery/rollcall/ports"
)

// Prober spaces the checks of one worker. Its zero value checks at once.
type Prober struct {
	startedAt time.Time
	// early means that the last check was out of turn.
	early bool
}

// Next returns the result of the next check, an interval after the last. A probe whose
// connection closes is checked at once, but only once in an interval, since a server may
// close every connection. A check in which we were stalled is repeated.
func (p *Prober) Next(ctx context.Context, check ports.HealthCheck, interval, timeout time.Duration) error {
	for {
		wait := time.Until(p.startedAt.Add(interval))
		if probe, ok := check.(ports.Probe); ok && !p.early && wait > 0 {
			p.early = probe.Await(ctx, wait)
		} else {
			p.early = false
			Sleep(ctx, wait)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !p.early {
			p.startedAt = time.Now()
		}
		checking, cancel := context.WithTimeout(ctx, timeout)
		err := check.Check(checking)
		if cancel(); !errors.Is(err, ports.ErrStalled) {
			return err
		}
	}
}
