// Package pace holds the waiting that long-running loops share: backoff, ticks
// and wake-ups. Every wait ends with its context.
package pace

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	return Wait(ctx, d, nil)
}

// Wait waits for d or for wake, and reports false if ctx ended first.
func Wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err() == nil
}

// Every calls step at once, and again interval after each return, until ctx ends.
func Every(ctx context.Context, interval time.Duration, step func()) {
	for ctx.Err() == nil {
		step()
		Sleep(ctx, interval)
	}
}

// Backoff gives delays that double from Min to Max, each cut by up to half at
// random so that a fleet does not retry in step.
type Backoff struct {
	Min, Max time.Duration
	ceiling  time.Duration
}

// Next returns the delay before the next attempt.
func (b *Backoff) Next() time.Duration {
	b.ceiling = min(max(b.Min, 2*b.ceiling), b.Max)
	return b.ceiling - rand.N(b.ceiling/2+1)
}

// Reset starts again from Min.
func (b *Backoff) Reset() { b.ceiling = 0 }
