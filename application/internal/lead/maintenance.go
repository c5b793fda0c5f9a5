package lead

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
)

const (
	// mirrorEvery is how soon a status that Backend.AI writes reaches subscribers.
	mirrorEvery = time.Second
	pruneEvery  = 10 * time.Minute
)

func (t *term) keepRepairing(ctx context.Context) {
	interval := t.PollInterval
	if t.Writer.Sharing != nil {
		interval = min(interval, mirrorEvery)
	}
	t.repeat(ctx, interval, "compare the workers table with what we wrote", t.repair)
}

func (t *term) repair(ctx context.Context) error {
	drifted, err := t.leadership.Drifted(ctx)
	t.queue.Together(func() {
		for _, authority := range drifted {
			t.queue.Repair(authority)
		}
	})
	return err
}

// keepPruning is not one of the tasks, since it may take long and the view does not depend on it.
func (t *term) keepPruning(ctx context.Context) {
	outage := pace.Outage{Log: t.Log, Task: "remove old events"}
	pace.Every(ctx, min(pruneEvery, t.Retention/4), func() { outage.Note(ctx, t.leadership.Prune(ctx, time.Now().Add(-t.Retention))) })
}

func (t *term) keepSharing(ctx context.Context) {
	t.repeat(ctx, mirrorEvery, "keep Backend.AI's coordinator from timing our workers out", t.Writer.Sharing.Sweep)
}
