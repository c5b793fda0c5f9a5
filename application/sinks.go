package application

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// skipTimeout covers an attempt at delivery that is under way, and a change of leader.
const skipTimeout = 30 * time.Second

// SkipEvent makes a sink go on without the event that it is failing to take, as the
// status's SinkErrors name them. It returns once the leader has moved on. The event stays in the log.
func (c *Coordinator) SkipEvent(ctx context.Context, sink string, event domain.Cursor) error {
	stuck := func(report domain.Report) bool {
		return slices.ContainsFunc(report.SinkErrors, func(e domain.SinkError) bool { return e.Sink == sink && e.Event == event })
	}
	if report, _ := c.view.Report(); !stuck(report) {
		return &domain.FieldError{
			Field: "eventCursor", Problem: "is not an event that the webhook " + domain.Excerpt(sink) + " is failing to take",
			Fix: "give a webhook and its event as the status lists them",
		}
	}
	progress, ok := c.db.(ports.SinkProgress)
	if !ok {
		return fmt.Errorf("%w: this database cannot skip events", domain.ErrUnavailable)
	}
	if err := progress.SkipEvent(ctx, sink, event); err != nil {
		return err
	}
	_, err := c.awaitReport(ctx, skipTimeout, "skipped the event", func(report domain.Report) bool { return !stuck(report) })
	return err
}
