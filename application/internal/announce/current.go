package announce

import (
	"context"
	"log/slog"
	"reflect"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

// rereadEvery is for a worker whose restarts cannot be seen.
const rereadEvery = time.Second

// Current is the record as it was last read. It belongs to one goroutine.
type Current struct {
	domain.Record
	// Outdated asks for it to be read again. Unless Watched, the clock does too.
	Outdated pace.Flag
	Watched  bool

	reread func() (domain.Record, error)
	outage pace.Outage
}

// NewCurrent keeps record for good if reread is nil.
func NewCurrent(record domain.Record, reread func() (domain.Record, error), log *slog.Logger) *Current {
	return &Current{Record: record, Outdated: pace.NewFlag(), reread: reread, outage: pace.Outage{Log: log, Task: "read the worker's spec again"}}
}

// Update reads the record again if that has been asked for.
func (c *Current) Update(ctx context.Context) {
	select {
	case <-c.Outdated:
		c.refresh(ctx)
	default:
	}
}

// refresh reports whether the record has changed. One that is not valid is no change.
func (c *Current) refresh(ctx context.Context) bool {
	if c.reread == nil {
		return false
	}
	next, err := c.reread()
	if next.Spec = next.Spec.Normalized(); err == nil {
		named := next
		named.InstanceID = "any"
		err = named.Validate()
	}
	if c.outage.Note(ctx, err); err != nil || reflect.DeepEqual(next, c.Record) {
		return false
	}
	c.outage.Log.Info("the worker's record has changed", "announced_as", next.Authority, "spec_fields", c.Spec.Diff(next.Spec))
	c.Record = next
	return true
}

// AwaitChange reports whether the record changed before ctx ended.
func (c *Current) AwaitChange(ctx context.Context) bool {
	var tick <-chan time.Time
	if c.reread != nil && !c.Watched {
		tick = time.Tick(rereadEvery)
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		case <-c.Outdated:
		}
		if c.refresh(ctx) {
			return true
		}
	}
	return false
}
