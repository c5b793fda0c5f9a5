package announce

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// BadAnswersToWithdraw keeps one bad answer from taking a worker out.
const BadAnswersToWithdraw = 3

// Withdrawal is the cause with which an instance is stopped because its worker has failed.
type Withdrawal struct{ Reason domain.Reason }

func (w Withdrawal) Error() string { return "the worker has failed: " + string(w.Reason) }

// Health watches a worker from beside it. It belongs to one goroutine.
type Health struct {
	Check             ports.HealthCheck
	Interval, Timeout time.Duration
	// Failures in a row, of any kind, are a failure of the worker. With zero, a refusal
	// or a timeout is one at once.
	Failures  int
	Successes int
	// Restarted, unless nil, is raised by a pass after a failure that a restart can cause.
	// A timeout is none: a worker that hung and goes on is the same process.
	Restarted pace.Flag

	pacer   pace.Prober
	wasDown bool
}

func (h *Health) check(ctx context.Context) error {
	err := h.pacer.Next(ctx, h.Check, h.Interval, h.Timeout)
	if err == nil && h.wasDown {
		h.Restarted.Raise()
	}
	h.wasDown = err != nil && (h.wasDown || reasonOf(err) != domain.Unresponsive)
	return err
}

// While calls run for each spell of health, with a context that ends with the spell,
// until ctx ends. Calls of run do not overlap.
func (h *Health) While(ctx context.Context, log *slog.Logger, run func(context.Context)) {
	defer h.Close()
	failedAtFirst := func(err error) {
		log.Warn("the health check fails; the worker will be announced once it passes", "error", err)
	}
	for h.AwaitHealth(ctx, failedAtFirst) {
		log.Info("the health check passes")
		spell, end := context.WithCancelCause(ctx)
		var running sync.WaitGroup
		running.Go(func() { run(spell) })
		if reason, err := h.AwaitFailure(ctx); err != nil {
			end(Withdrawal{reason})
			log.Warn("the health check fails; withdrawing the worker until it passes", "reason", reason, "error", err)
		}
		running.Wait()
		end(nil)
		failedAtFirst = nil
	}
}

// AwaitHealth reports whether enough checks passed before ctx ended. It passes the
// first failure to failed, unless that is nil.
func (h *Health) AwaitHealth(ctx context.Context, failed func(error)) bool {
	for passes := 0; passes < h.Successes; {
		err := h.check(ctx)
		if ctx.Err() != nil {
			return false
		}
		if passes++; err != nil {
			if passes = 0; failed != nil {
				failed(err)
			}
			failed = nil
		}
	}
	return true
}

// AwaitFailure returns why the worker has failed and the last check's error, or
// nothing if ctx ends first.
func (h *Health) AwaitFailure(ctx context.Context) (domain.Reason, error) {
	for failures := 0; ; {
		err := h.check(ctx)
		switch {
		case ctx.Err() != nil:
			return "", nil
		case err == nil:
			failures = 0
		default:
			reason := reasonOf(err)
			failures++
			if failures == h.Failures || h.Failures == 0 && (reason != domain.Unhealthy || failures == BadAnswersToWithdraw) {
				return reason, err
			}
		}
	}
}

func reasonOf(err error) domain.Reason {
	switch {
	case errors.Is(err, ports.ErrRefused):
		return domain.Refused
	case errors.Is(err, ports.ErrHung), errors.Is(err, context.DeadlineExceeded):
		return domain.Unresponsive
	}
	return domain.Unhealthy
}

// Close drops a probe's connection.
func (h *Health) Close() {
	if probe, ok := h.Check.(ports.Probe); ok {
		_ = probe.Close() // nothing was being written
	}
}
