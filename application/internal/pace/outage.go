package pace

import (
	"context"
	"log/slog"
)

// Outage logs one line when a repeated task starts to fail, and one when it
// works again. It belongs to one goroutine.
type Outage struct {
	Log *slog.Logger
	// Task says what is being tried, such as "save heartbeats".
	Task    string
	failing bool
}

// Note records the result of one attempt. An attempt cut short by ctx is none.
func (o *Outage) Note(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
		return
	case err != nil && !o.failing:
		o.Log.Warn("a task is failing and will be retried", "task", o.Task, "error", err)
	case err == nil && o.failing:
		o.Log.Info("a task works again", "task", o.Task)
	}
	o.failing = err != nil
}
