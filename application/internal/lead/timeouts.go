package lead

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

// maxTimeouts bounds one transaction. The next check finds the rest.
const maxTimeouts = 5000

// keepTimingOut ends silent direct instances and expired cordons.
func (t *term) keepTimingOut(ctx context.Context) {
	timer := liveness.NewDirectTimer(t.DirectTimeout, t.DirectBeats.Interval, time.Now())
	t.repeat(ctx, t.DirectBeats.Interval, "time out direct workers and cordons", func(ctx context.Context) error {
		overdue, err := t.leadership.Overdue(ctx, timer.Limit(), time.Now())
		timer.Checked(err == nil, t.DirectBeats.Stuck(), time.Now())
		for _, authority := range overdue.ExpiredCordons {
			t.queue.Repair(authority)
		}
		if len(overdue.Silent) == 0 || time.Now().Before(timer.Deadline()) {
			return err
		}
		silent := map[string][]string{}
		for _, ref := range overdue.Silent[:min(len(overdue.Silent), maxTimeouts)] {
			silent[ref.Authority] = append(silent[ref.Authority], ref.InstanceID)
		}
		// This bypasses the queue, whose retries could outlast the silence.
		err = t.Writer.Expire(ctx, t.leadership, &timer, silent)
		timer.Committed(err == nil, time.Now())
		return err
	})
}
